package ring

import (
	"runtime"
	"sync"
)

const (
	// keptCells is how many cells a slot may keep between records.
	keptCells = 4
	// keptCapacity is how many bytes of heap a slot may keep between records.
	keptCapacity = 2 * keptCells * cellSize
)

// A Slot holds a record that is still growing. Its user holds the lock for
// every access, and reuses the slot for one record after another.
//
// The record itself is on the heap. It is visible, to a snapshot and after a
// crash, only while the slot has enough cells of the open region. In a mapped
// file the cells hold a copy of the record. On the heap they are only a budget.
//
// Between calls, a slot is in one of three states:
//
//   - Idle: it has no record, visibleLen is zero, and it has at most keptCells.
//   - Visible: visibleLen is not zero, and the cells have room for that many bytes.
//   - Hidden: it has a record but no cells, visibleLen is zero, and wasHidden is set.
//     The record becomes visible again if a later call finds enough free cells.
//
// Whenever the slot is unlocked, the region may take its cells for another slot.
type Slot struct {
	sync.Mutex
	// Record may only be appended to, or wiped by [Buffer.Wipe], unless [Buffer.Reshow] follows.
	Record []byte
	// Lasting marks a record that is expected to stay. Such records get a
	// quarter of the cells at most, so that they crowd out no hung span. It must
	// not change while the slot has cells.
	Lasting bool
	// Since orders records by age. It is set when a record begins.
	Since int64

	// cells are the indexes of the slot's cells, in the order of the record's bytes.
	cells []uint32
	// visibleLen is the length of Record when it was last shown.
	visibleLen int
	// heapRoom is the length up to which showing Record needs no work. It is the
	// room in the cells for a buffer on the heap, and zero for a mapped file.
	heapRoom int
	// wasHidden says that this record is counted as hidden. From then on it gets
	// only free cells, and takes none from other slots.
	wasHidden bool
}

// Show makes the slot's record visible as it is now.
func (b *Buffer) Show(s *Slot) {
	if len(s.Record) > s.heapRoom {
		b.showSlow(s)
	} else {
		s.visibleLen = len(s.Record)
	}
}

// showSlow is apart from Show so that Show can be inlined.
func (b *Buffer) showSlow(s *Slot) {
	if len(s.Record) > len(s.cells)*cellRoom {
		if !b.open.grow(s) {
			return
		}
	}
	if b.open.mapped != nil {
		b.open.copyToCells(s)
		b.heart.rouse()
		runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
	} else {
		s.heapRoom = len(s.cells) * cellRoom
	}
	s.visibleLen = len(s.Record)
}

// Reshow is Show for a record that was rewritten. The new copy is whole before
// the old one goes, so a kill leaves at least one.
func (b *Buffer) Reshow(s *Slot) {
	old := Slot{Lasting: s.Lasting, cells: s.cells, visibleLen: s.visibleLen}
	s.cells = nil
	s.visibleLen = 0
	s.heapRoom = 0
	b.Show(s)
	b.Discard(&old)
}

// Wipe zeroes a part of the slot's record, in the mapped file too.
func (b *Buffer) Wipe(s *Slot, start, end int) {
	clear(s.Record[start:end])
	if b.open.mapped != nil {
		b.open.wipe(s, start, min(end, s.visibleLen))
		runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
	}
}

// Discard takes all cells from a slot, and leaves nothing of its record in them.
func (b *Buffer) Discard(s *Slot) {
	b.open.mu.Lock()
	defer b.open.mu.Unlock()
	b.open.release(s)
}

// Clear ends the slot's record, and leaves the slot idle.
func (b *Buffer) Clear(s *Slot) {
	if len(s.cells) > keptCells {
		b.Discard(s)
	} else if b.open.mapped != nil {
		b.open.eraseFromCells(s)
		runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
	}
	s.visibleLen = 0
	s.wasHidden = false
	s.Record = s.Record[:0]
	if cap(s.Record) > keptCapacity {
		s.Record = nil
	}
}

// VisitOpen visits each visible open record, with its slot locked.
func (b *Buffer) VisitOpen(visit func(payload []byte)) {
	for s := range b.visibleSlots {
		visit(s.Record)
	}
}

// visibleSlots yields each slot with a visible record, locked.
func (b *Buffer) visibleSlots(yield func(*Slot) bool) {
	for _, s := range b.open.slots() {
		s.Lock()
		goesOn := s.visibleLen == 0 || yield(s)
		s.Unlock()
		if !goesOn {
			return
		}
	}
}
