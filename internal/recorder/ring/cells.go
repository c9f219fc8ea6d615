package ring

// A cell starts with the record's length in 3 bytes and its [Acks] in one, which are
// zero in all but a record's first cell, and the index of the record's next cell.
// Storing the length clears the acknowledgements.
const (
	atCellAcks     = 3
	atNextCell     = 4
	cellHeaderSize = 8
	cellSize       = 128
	cellRoom       = cellSize - cellHeaderSize
	// version1CellSize is the size of a cell in version 1 of the format.
	version1CellSize = 256
)

// cellsFor returns the number of cells that a record of some length takes.
func cellsFor(length int) int { return (length + cellRoom - 1) / cellRoom }

// cellMemory is where the cells of a mapped file are. It never changes after [New], and
// is zero on the heap. A cell's bytes are guarded by the lock of the slot that has it.
//
// The cells of the block of KindCells have the first indexes. Then each chunk has a range
// of indexes, which are in use only while the chunk is lent.
type cellMemory struct {
	// mapped is the body of the block of KindCells.
	mapped        []byte
	chunks        []chunk
	cellsPerChunk int
}

// firstCellOf returns the index of a chunk's first cell.
func (m *cellMemory) firstCellOf(c *chunk) uint32 {
	return uint32(len(m.mapped)/cellSize + int(c.index)*m.cellsPerChunk)
}

// chunkOf returns the chunk that a cell is in, or nil if it is in none.
func (m *cellMemory) chunkOf(index uint32) *chunk {
	pastBlock := int(index) - len(m.mapped)/cellSize
	if m.mapped == nil || pastBlock < 0 {
		return nil
	}
	return &m.chunks[pastBlock/m.cellsPerChunk]
}

// cell must stay small enough to be inlined, and so does not call chunkOf.
func (m *cellMemory) cell(index uint32) []byte {
	mem, at := m.mapped, int(index)*cellSize
	if at >= len(mem) {
		at -= len(mem)
		perChunk := m.cellsPerChunk * cellSize
		mem = m.chunks[at/perChunk].body
		at %= perChunk
	}
	return mem[at:][:cellSize]
}

// copyToCells copies what is new in a slot's record to the mapped file. It stores
// the length last, so that a kill leaves the record as it was.
func (m *cellMemory) copyToCells(s *Slot) {
	rest := s.Record[min(s.visibleLen, len(s.Record)):]
	start := cellHeaderSize + s.visibleLen%cellRoom
	for i := s.visibleLen / cellRoom; len(rest) > 0; i++ {
		copied := copy(m.cell(s.cells[i])[start:], rest)
		rest = rest[copied:]
		start = cellHeaderSize
	}
	storeWhole(m.cell(s.cells[0]), uint32(len(s.Record)))
}

// duplicate copies a record from its cells to as many others, which are linked. It stores
// the length and the acknowledgements last.
func (m *cellMemory) duplicate(to, from []uint32) {
	for i := range from {
		copy(m.cell(to[i])[cellHeaderSize:], m.cell(from[i])[cellHeaderSize:])
	}
	storeWhole(m.cell(to[0]), le.Uint32(m.cell(from[0])))
}

// erase takes a record of some length out of the mapped file, but leaves its bytes.
func (m *cellMemory) erase(cells []uint32, length int) {
	if length > 0 {
		storeWhole(m.cell(cells[0]), 0)
	}
}

// wipe zeroes the bytes of a record from start to end in the mapped file.
func (m *cellMemory) wipe(cells []uint32, start, end int) {
	for start < end {
		rest := m.cell(cells[start/cellRoom])[cellHeaderSize+start%cellRoom:]
		n := min(len(rest), end-start)
		clear(rest[:n])
		start += n
	}
}
