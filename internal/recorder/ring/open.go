package ring

import (
	"slices"
	"sync"
)

// The openRegion gives cells to slots. A slot keeps some between records, so mu is
// taken only when more records are open at once, or larger ones, than before.
//
// When its own cells run out, the region takes those of idle slots. Then it borrows
// chunks from the ring (loan.go), and last it hides records (hide.go).
//
// Each cell is free or belongs to one slot. A slot's lock is taken before mu, so whoever
// holds mu may only try to lock another slot. The ring's locks are taken after mu.
// Unless its comment says otherwise, a method is called with mu held, and with the lock
// of any slot that it is given.
type openRegion struct {
	cellMemory
	buffer *Buffer
	// quota is the most cells for one record, and for all Lasting records together.
	quota int
	// maxHolders bounds the slots with cells, since a slot takes far more heap than a cell.
	maxHolders int

	mu sync.Mutex
	// own has the cells that are not borrowed.
	own     area
	loans   loans
	holders slotList
	hidden  hiddenSlots
	// lastingCells counts the cells of slots that are Lasting.
	lastingCells int
	// requests counts the requests for cells since idle slots last lost theirs.
	requests int
}

// bytesPerHolder is how much of a buffer's size allows one more slot with cells.
const bytesPerHolder = 512

// init follows the layout of the buffer. cells is the number that its size sets aside.
func (o *openRegion) init(b *Buffer, cells int) {
	o.buffer = b
	o.quota = cells / 4
	o.maxHolders = b.size / bytesPerHolder
	o.hidden.limit = max(4*o.maxHolders, minHiddenLimit)
	o.own.end = uint32(cells)
	cellsPerChunk := len(b.chunks[0].body) / cellSize
	if o.mapped == nil {
		// On the heap cells are only a budget, so the ring can keep its chunks.
		o.own.end += uint32(len(b.chunks) * 7 / 8 * cellsPerChunk)
		return
	}
	o.chunks = b.chunks
	o.cellsPerChunk = cellsPerChunk
}

// room returns the number of free cells.
func (o *openRegion) room() int { return o.own.room() + o.loans.room }

// grow gives a slot enough cells for its record, or hides the record and reports
// false. It takes o.mu.
func (o *openRegion) grow(s *Slot) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.isWithinQuota(s) || !o.makeRoom(s) {
		o.hide(s)
		return false
	}
	o.hidden.remove(s)
	o.holders.add(s)
	o.addCells(s, s.cellsLacking())
	return true
}

func (o *openRegion) isWithinQuota(s *Slot) bool {
	if s.Lasting && o.lastingCells+s.cellsLacking() > o.quota {
		return false
	}
	return cellsFor(len(s.Record)) <= o.quota && len(s.Record) <= maxPayload
}

// manyHolders is the number of slots with cells from which idle ones are looked for even
// though cells are left. Only their cells keep some of them from being collected.
const manyHolders = 1024

// makeRoom tries to free the cells that a slot lacks. A record that is hidden already
// hides no other, or else the two would take turns.
func (o *openRegion) makeRoom(s *Slot) bool {
	o.requests++
	isSearchPaidFor := o.requests > o.holders.len/2
	if isSearchPaidFor && (o.own.room() < s.cellsLacking() || o.holders.len >= manyHolders) {
		o.releaseIdleSlots()
	}
	for o.admits(s) && o.room() < s.cellsLacking() {
		if !o.borrow() {
			break
		}
	}
	if !o.hasRoomFor(s) && !s.isHidden {
		o.releaseIdleSlots()
		o.hideMiddle()
	}
	return o.hasRoomFor(s)
}

// admits reports whether maxHolders allows a slot to have cells.
func (o *openRegion) admits(s *Slot) bool { return s.isHolder || o.holders.len < o.maxHolders }

func (o *openRegion) hasRoomFor(s *Slot) bool { return o.admits(s) && o.room() >= s.cellsLacking() }

// addCells appends n free cells to a slot, the region's own before borrowed ones.
func (o *openRegion) addCells(s *Slot, n int) {
	for range n {
		var index uint32
		if o.own.room() > 0 {
			index = o.own.take()
		} else {
			index = o.loans.take(s)
			s.hasBorrowed = true
		}
		if len(s.cells) > 0 && o.mapped != nil {
			previous := o.cell(s.cells[len(s.cells)-1])
			storeWhole(previous[atNextCell:], index)
		}
		s.cells = append(s.cells, index)
	}
	if s.Lasting {
		o.lastingCells += n
	}
}

// freeCells frees cells that a slot had, and that hold a record of some length.
func (o *openRegion) freeCells(s *Slot, cells []uint32, length int) {
	if o.mapped != nil {
		o.erase(cells, length)
		o.wipe(cells, 0, length) // The program may yet replace a value in this copy.
	}
	for _, index := range slices.Backward(cells) {
		if c := o.chunkOf(index); c != nil {
			o.loans.put(c.loan, index)
		} else {
			o.own.put(index)
		}
	}
	if s.Lasting {
		o.lastingCells -= len(cells)
	}
}

// release takes all cells from a slot.
func (o *openRegion) release(s *Slot) {
	o.freeCells(s, s.cells, s.visibleLen)
	o.holders.remove(s)
	s.cells = s.cells[:0]
	s.hasBorrowed = false
	s.visibleLen = 0
	s.heapRoom = 0
}

// releaseIdleSlots passes over the slots that are locked.
func (o *openRegion) releaseIdleSlots() {
	o.requests = 0
	for s := range o.holders.all {
		if !s.TryLock() {
			continue
		}
		if s.visibleLen == 0 {
			o.release(s)
		}
		s.Unlock()
	}
}

// slots returns each slot that has cells or is hidden, once, in a list that must not be changed. It takes o.mu.
func (o *openRegion) slots() []*Slot {
	o.mu.Lock()
	defer o.mu.Unlock()
	return append(o.holders.listed(), o.hidden.alive()...)
}

// A slotList has the slots with cells, in the order in which they got them.
type slotList struct {
	first, last *Slot
	len         int
	// asSlice is nil if the list has changed since the last call of listed.
	asSlice []*Slot
}

// listed returns a slice that is full, and never changes. Most slots are idle and out of the CPU's
// cache, so going from one to the next is slow, and the list seldom changes.
func (l *slotList) listed() []*Slot {
	if l.asSlice == nil {
		l.asSlice = slices.AppendSeq(make([]*Slot, 0, l.len), l.all)
	}
	return l.asSlice
}

// add does nothing for a slot that is in the list.
func (l *slotList) add(s *Slot) {
	if s.isHolder {
		return
	}
	if l.last == nil {
		l.first = s
	} else {
		l.last.next = s
	}
	s.previous = l.last
	s.isHolder = true
	l.last = s
	l.len++
	l.asSlice = nil
}

// remove does nothing for a slot that is not in the list.
func (l *slotList) remove(s *Slot) {
	if !s.isHolder {
		return
	}
	if s.previous == nil {
		l.first = s.next
	} else {
		s.previous.next = s.next
	}
	if s.next == nil {
		l.last = s.previous
	} else {
		s.next.previous = s.previous
	}
	s.previous, s.next = nil, nil
	s.isHolder = false
	l.len--
	l.asSlice = nil
}

// all yields the slots. The caller may remove the one that it was given.
func (l *slotList) all(yield func(*Slot) bool) {
	for s := l.first; s != nil; {
		next := s.next
		if !yield(s) {
			return
		}
		s = next
	}
}
