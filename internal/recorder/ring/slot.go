package ring

import (
	"runtime"
	"sync"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

const (
	// keptCells is how many cells a slot may keep between records.
	keptCells = 8
	// keptCapacity is how many bytes of heap a slot may keep between records.
	keptCapacity = 2 * keptCells * cellSize
)

// A Slot holds a record that is still growing. Its user holds the lock for
// every access, and reuses the slot for one record after another.
//
// The record itself is on the heap. In a mapped file, the slot's cells hold a copy for
// after a crash. On the heap they are only a budget: the buffer keeps a slot that has
// cells from being collected, and so shows a record that its user has dropped.
//
// Between calls, a slot is in one of three states:
//
//   - Idle: it shows no record, visibleLen is zero, and it has at most keptCells, of
//     which none is borrowed.
//   - Visible: visibleLen is not zero, and the cells have room for that many bytes.
//   - Hidden: it has a record but no cells, visibleLen is zero, and isHidden is set.
//     [Buffer.VisitOpen] and snapshots find the record until the slot is collected. It
//     becomes visible again when there is room, or when it is among the oldest.
//
// Whenever the slot is unlocked, the region may take its cells, or give it others.
type Slot struct {
	sync.Mutex
	// Record may only be appended to, or wiped by [Buffer.Wipe], unless [Buffer.Reshow] follows.
	Record []byte
	// Lasting marks a record that is expected to stay. Such records get a quarter of the
	// region's own cells at most, so that they crowd out no hung span, and are not hidden
	// for their age. It must not change while the slot has cells.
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
	// hasBorrowed says that a cell is in a lent chunk.
	hasBorrowed bool
	isHidden    bool
	// wasHidden says that this record has been counted as hidden.
	wasHidden bool
	// isLeaving says that the record may be in the ring already.
	isLeaving bool

	// isHolder says that the slot is in openRegion.holders, between previous and next.
	// openRegion.mu guards the three.
	isHolder       bool
	previous, next *Slot
}

// cellsLacking returns how many more cells the slot's record takes.
func (s *Slot) cellsLacking() int { return cellsFor(len(s.Record)) - len(s.cells) }

// detachCells leaves the slot without cells, and returns them. The caller must free them
// before it unlocks the slot.
func (s *Slot) detachCells() []uint32 {
	cells := s.cells
	s.cells = nil
	s.hasBorrowed = false
	return cells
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
		hiddenBefore := b.open.hidden.ever.Load()
		hasRoom := b.open.grow(s)
		if b.open.hidden.ever.Load() != hiddenBefore { // The file must tell of what it lacks.
			b.Publish()
		}
		if !hasRoom {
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
	oldCells, oldLen := s.detachCells(), s.visibleLen
	s.visibleLen = 0
	s.heapRoom = 0
	b.Show(s)
	b.open.mu.Lock()
	defer b.open.mu.Unlock()
	b.open.freeCells(s, oldCells, oldLen)
}

// Wipe zeroes a part of the slot's record, in the mapped file too.
func (b *Buffer) Wipe(s *Slot, start, end int) {
	clear(s.Record[start:end])
	if b.open.mapped != nil {
		b.open.wipe(s.cells, start, min(end, s.visibleLen))
		runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
	}
}

// Discard takes all cells from a slot, and leaves nothing of its record in them. Nobody
// finds the record any more.
func (b *Buffer) Discard(s *Slot) {
	b.open.mu.Lock()
	defer b.open.mu.Unlock()
	b.open.release(s)
	b.open.hidden.remove(s)
}

// Clear ends the slot's record, and leaves the slot idle.
func (b *Buffer) Clear(s *Slot) {
	if len(s.cells) > keptCells || s.hasBorrowed || s.isHidden {
		b.Discard(s)
	} else if b.open.mapped != nil {
		b.open.erase(s.cells, s.visibleLen)
		runtime.KeepAlive(b) // The file is unmapped when the buffer is collected.
	}
	s.visibleLen = 0
	s.wasHidden = false
	s.Record = s.Record[:0]
	if cap(s.Record) > keptCapacity {
		s.Record = nil
	}
}

// VisitOpen visits each open record, hidden or not, with its slot locked.
func (b *Buffer) VisitOpen(visit func(payload []byte)) {
	for s := range b.openSlots {
		visit(s.Record)
	}
}

// openSlots yields each slot with a visible or hidden record, locked.
func (b *Buffer) openSlots(yield func(*Slot) bool) {
	const lead = 8
	slots := b.open.slots()
	for i, s := range slots {
		if i+lead < len(slots) {
			proc.PrefetchOne(slots[i+lead])
		}
		s.Lock()
		isIdle := s.visibleLen == 0 && !s.isHidden
		goesOn := isIdle || yield(s)
		s.Unlock()
		if !goesOn {
			return
		}
	}
}
