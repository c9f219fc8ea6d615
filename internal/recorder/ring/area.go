package ring

// An area is a range of cells: the open region's own, or those of a lent chunk.
type area struct {
	// The cells from unused up to end were never taken.
	unused, end uint32
	// freed is a stack of the cells that were taken and are free again.
	freed []uint32
}

// room returns the number of free cells.
func (a *area) room() int { return len(a.freed) + int(a.end-a.unused) }

// take returns a free cell. There must be one.
func (a *area) take() (index uint32) {
	if last := len(a.freed) - 1; last >= 0 {
		index, a.freed = a.freed[last], a.freed[:last]
		return index
	}
	a.unused++
	return a.unused - 1
}

func (a *area) put(index uint32) { a.freed = append(a.freed, index) }
