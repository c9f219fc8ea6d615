package ring

import (
	"slices"
	"sync/atomic"
)

// This file has the open region's side of a loan, and lend.go the ring's.

// lentBit is set in the stored sequence number of a lent chunk. The other bits are then the
// index of its first cell.
const lentBit = 1 << 63

// A loan is the cells of a lent chunk.
type loan struct {
	area
	chunk *chunk
	// first is the index of the first cell, and owners has each cell's slot, or nil.
	first  uint32
	owners []*Slot
	// isOffered says that the free cells may be taken. It is false during a recall.
	isOffered bool
}

// loans is what the open region has borrowed. openRegion.mu guards it, but for count.
type loans struct {
	// all is in the order of borrowing.
	all []*loan
	// count is len(all).
	count atomic.Int64
	// withRoom has the offered loans that have a free cell, and room counts those cells.
	withRoom []*loan
	room     int
}

func (ls *loans) offer(l *loan) {
	l.isOffered = true
	ls.room += l.room()
	if l.room() > 0 {
		ls.withRoom = append(ls.withRoom, l)
	}
}

func (ls *loans) withdraw(l *loan) {
	l.isOffered = false
	ls.room -= l.room()
	ls.withRoom = slices.DeleteFunc(ls.withRoom, func(other *loan) bool { return other == l })
}

// take returns a free cell for a slot. There must be one.
func (ls *loans) take(s *Slot) uint32 {
	last := len(ls.withRoom) - 1
	l := ls.withRoom[last]
	index := l.take()
	l.owners[index-l.first] = s
	ls.room--
	if l.room() == 0 {
		ls.withRoom = ls.withRoom[:last]
	}
	return index
}

// put frees a cell of a loan.
func (ls *loans) put(l *loan, index uint32) {
	l.put(index)
	l.owners[index-l.first] = nil
	if !l.isOffered {
		return
	}
	ls.room++
	if l.room() == 1 {
		ls.withRoom = append(ls.withRoom, l)
	}
}

// borrow adds the cells of a chunk, or reports false if the ring can spare none.
func (o *openRegion) borrow() bool {
	if o.mapped == nil {
		return false
	}
	// The count comes first, so that a writer who misses the chunk knows to recall it.
	o.loans.count.Add(1)
	c := o.buffer.lendChunk()
	if c == nil {
		o.loans.count.Add(-1)
		return false
	}
	// The chunk's used length is zero, so a kill before the last store leaves it empty.
	first := o.firstCellOf(c)
	clear(c.body)
	storeWhole64(c.block[atSequence:], lentBit|uint64(first))
	c.block.setUsed(o.cellsPerChunk * cellSize)

	cells := area{unused: first, end: first + uint32(o.cellsPerChunk)}
	c.loan = &loan{area: cells, chunk: c, first: first, owners: make([]*Slot, o.cellsPerChunk)}
	o.loans.all = append(o.loans.all, c.loan)
	o.loans.offer(c.loan)
	return true
}

// endLoan moves the records out of the latest loan that it can empty, and returns that
// chunk, or nil. If isUrgent, it hides records to make room.
func (o *openRegion) endLoan(isUrgent bool) *chunk {
	for i, l := range slices.Backward(o.loans.all) {
		o.loans.withdraw(l)
		if !o.vacate(l, isUrgent) {
			o.loans.offer(l)
			continue
		}
		o.loans.all = slices.Delete(o.loans.all, i, i+1)
		o.loans.count.Add(-1)
		c := l.chunk
		c.loan = nil
		c.block.setUsed(0)
		storeWhole64(c.block[atSequence:], 0)
		return c
	}
	return nil
}

// vacate reports whether it could free all cells of a loan that is not offered.
func (o *openRegion) vacate(l *loan, isUrgent bool) bool {
	for i := range l.owners {
		s := l.owners[i]
		if s == nil {
			continue
		}
		if !s.TryLock() {
			return false
		}
		if isUrgent && o.room() < len(s.cells) {
			o.releaseIdleSlots()
			o.hideMiddle()
		}
		if o.room() >= len(s.cells) {
			o.move(s)
		} else if isUrgent {
			o.hide(s)
		}
		s.Unlock()
		if l.owners[i] != nil {
			return false
		}
	}
	return true
}

// move gives a slot other cells. The new copy is whole before the old one goes, so a kill
// leaves at least one.
func (o *openRegion) move(s *Slot) {
	old := s.detachCells()
	o.addCells(s, len(old))
	o.duplicate(s.cells, old)
	o.freeCells(s, old, s.visibleLen)
}

// endSpareLoan returns a chunk whose records fit elsewhere, or nil. It takes o.mu.
func (o *openRegion) endSpareLoan() *chunk {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.loans.all) > 0 && o.room() < 2*o.cellsPerChunk {
		o.releaseIdleSlots()
	}
	// Half a chunk of cells stays free, so that the next record need not borrow again.
	areAllFree := o.loans.room == len(o.loans.all)*o.cellsPerChunk
	if !areAllFree && o.room() < o.cellsPerChunk*3/2 {
		return nil
	}
	return o.endLoan(false)
}
