package ring

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A cell starts with the record's length in 3 bytes and its [Acks] in one, which are
// zero in all but a record's first cell, and the index of the record's next cell.
// Storing the length clears the acknowledgements.
const (
	atCellAcks     = 3
	atNextCell     = 4
	cellHeaderSize = 8
	cellSize       = 256
	cellRoom       = cellSize - cellHeaderSize
)

// The openRegion gives cells to slots. A slot keeps some between records, so mu
// is taken only when more records are open at once, or larger ones, than before.
//
// Each cell is either in free or has an owner. A slot's lock is taken before mu,
// so whoever holds mu may only try to lock another slot.
type openRegion struct {
	// mapped is the cells of a mapped file, and nil on the heap. A cell's bytes
	// are guarded by the lock of its owner.
	mapped []byte
	// hidden counts the records that were ever hidden.
	hidden atomic.Uint64

	mu sync.Mutex
	// free is a stack of cell indexes. At first the lowest is on top.
	free []uint32
	// owners has each cell's slot, or nil.
	owners []*Slot
	// sweepLeft is how many cells of the upper half reclaim has yet to look at,
	// going upward, before it starts a new sweep.
	sweepLeft int
	// lastingCells counts the cells of slots that are Lasting.
	lastingCells int
}

func (o *openRegion) init(cells int) {
	o.owners = make([]*Slot, cells)
	for i := cells - 1; i >= 0; i-- {
		o.free = append(o.free, uint32(i))
	}
}

func (o *openRegion) cell(index uint32) []byte { return o.mapped[int(index)*cellSize:][:cellSize] }

// copyToCells copies what is new in a slot's record to the mapped file. It stores
// the length last, so that a kill leaves the record as it was.
func (o *openRegion) copyToCells(s *Slot) {
	for at := s.visibleLen; at < len(s.Record); {
		at += copy(o.cell(s.cells[at/cellRoom])[cellHeaderSize+at%cellRoom:], s.Record[at:])
	}
	le.PutUint32(o.cell(s.cells[0]), uint32(len(s.Record)))
}

// eraseFromCells takes a slot's record out of the mapped file.
func (o *openRegion) eraseFromCells(s *Slot) {
	if s.visibleLen > 0 {
		le.PutUint32(o.cell(s.cells[0]), 0)
	}
}

// wipe zeroes the bytes of a slot's record from start to end in the mapped file.
func (o *openRegion) wipe(s *Slot, start, end int) {
	for start < end {
		rest := o.cell(s.cells[start/cellRoom])[cellHeaderSize+start%cellRoom:]
		n := min(len(rest), end-start)
		clear(rest[:n])
		start += n
	}
}

// grow gives a slot enough cells for its record, or hides the record and reports
// false. The caller holds the slot's lock.
func (o *openRegion) grow(s *Slot) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	total := (len(s.Record) + cellRoom - 1) / cellRoom
	more := total - len(s.cells)
	if !o.makeRoom(s, more) {
		o.hide(s)
		return false
	}
	for range more {
		o.addCell(s)
	}
	return true
}

// makeRoom reports whether a slot may have more cells, and sees that so many are
// free. The caller holds o.mu and the slot's lock.
func (o *openRegion) makeRoom(s *Slot, more int) bool {
	quarter := len(o.owners) / 4
	switch {
	case len(s.cells)+more > quarter || len(s.Record) > maxPayload:
		return false
	case s.Lasting && o.lastingCells+more > quarter:
		return false
	case len(o.free) < more && !s.wasHidden:
		o.reclaim(more)
	}
	return len(o.free) >= more
}

// addCell appends a free cell to a slot. The caller holds o.mu and the slot's lock.
func (o *openRegion) addCell(s *Slot) {
	index := o.free[len(o.free)-1]
	o.free = o.free[:len(o.free)-1]
	if len(s.cells) > 0 && o.mapped != nil {
		previous := o.cell(s.cells[len(s.cells)-1])
		le.PutUint32(previous[atNextCell:], index)
	}
	o.owners[index] = s
	s.cells = append(s.cells, index)
	if s.Lasting {
		o.lastingCells++
	}
}

// reclaim tries to free cells until n are free. The caller holds o.mu.
//
// It sweeps over the upper half of the region, and one sweep serves many calls.
// A sweep starts by taking the cells of all idle slots. Then it hides one record
// after another, but none that starts in the lower half. So the spans that have
// been open longest stay visible, and spans that leak cannot keep new ones out.
func (o *openRegion) reclaim(n int) {
	half := len(o.owners) / 2
	for steps := 0; len(o.free) < n && steps < half; steps++ {
		if o.sweepLeft == 0 {
			o.releaseIdleSlots()
			o.sweepLeft = half
			continue
		}
		s := o.owners[len(o.owners)-o.sweepLeft]
		o.sweepLeft--
		if s == nil || !s.TryLock() {
			continue
		}
		if s.visibleLen == 0 {
			o.release(s)
		} else if int(s.cells[0]) >= half {
			o.hide(s)
		}
		s.Unlock()
	}
}

// releaseIdleSlots passes over the slots that are locked. The caller holds o.mu.
func (o *openRegion) releaseIdleSlots() {
	for _, s := range slices.Backward(o.owners) {
		if s == nil || !s.TryLock() {
			continue
		}
		if s.visibleLen == 0 {
			o.release(s)
		}
		s.Unlock()
	}
}

// hide takes all cells from a slot, and counts its record, once. The caller holds
// o.mu and the slot's lock.
func (o *openRegion) hide(s *Slot) {
	o.release(s)
	if !s.wasHidden {
		s.wasHidden = true
		o.hidden.Add(1)
	}
}

// release takes all cells from a slot. The caller holds o.mu and the slot's lock.
func (o *openRegion) release(s *Slot) {
	if o.mapped != nil {
		o.eraseFromCells(s)
		o.wipe(s, 0, s.visibleLen) // The program may yet replace a value in this copy.
	}
	for _, index := range slices.Backward(s.cells) {
		o.owners[index] = nil
		o.free = append(o.free, index)
	}
	if s.Lasting {
		o.lastingCells -= len(s.cells)
	}
	s.cells = s.cells[:0]
	s.visibleLen = 0
	s.heapRoom = 0
}

// slots returns each slot that has cells, once.
func (o *openRegion) slots() (all []*Slot) {
	o.mu.Lock()
	defer o.mu.Unlock()
	seen := map[*Slot]bool{}
	for _, s := range o.owners {
		if s != nil && !seen[s] {
			seen[s] = true
			all = append(all, s)
		}
	}
	return all
}
