package ring

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A cell starts with the record's length (in its first cell only; else zero)
// and the index of the next cell, 4 bytes each.
const (
	cellSize   = 256
	cellHeader = 8
	cellRoom   = cellSize - cellHeader
	// keptCells is how many cells a slot may keep between records.
	keptCells = 4
)

// A Slot holds a record that is still growing. Its user holds the lock for
// every access, and reuses the slot for one record after another.
//
// The record itself is on the heap. What makes it visible, to a snapshot and
// after a crash, is that the slot has enough cells of the open region. In a
// mapped file, the cells hold a copy.
type Slot struct {
	sync.Mutex
	// Record may only be appended to, unless [Buffer.Reshow] follows.
	Record []byte
	// Lasting marks a record that is expected to stay. Such records get a
	// quarter of the cells at most, so that they crowd out no hung span.
	Lasting bool

	cells []uint32
	// shown is the length of the visible record, or zero.
	shown int
	// unmirrored is the room in the cells if they hold no copy, and else zero.
	unmirrored int
	// hidden says that this record has lost its cells, and may take no other's.
	hidden bool
}

// The openRegion hands out cells. A slot keeps some between records, so its
// lock is taken only when more are open at once, or larger, than before.
type openRegion struct {
	mapped []byte
	hidden atomic.Uint64

	mu      sync.Mutex
	free    []uint32
	owners  []*Slot
	hand    int
	lasting int
}

func (o *openRegion) init(cells int) {
	o.owners = make([]*Slot, cells)
	for i := cells - 1; i >= 0; i-- {
		o.free = append(o.free, uint32(i))
	}
}

// Show makes the slot's record visible as it is now.
func (b *Buffer) Show(s *Slot) {
	if len(s.Record) > s.unmirrored {
		b.show(s)
	} else {
		s.shown = len(s.Record)
	}
}

func (b *Buffer) show(s *Slot) {
	if len(s.Record) > len(s.cells)*cellRoom && !b.open.grow(s) {
		return
	}
	if b.open.mapped != nil {
		b.open.mirror(s)
		runtime.KeepAlive(b)
	} else {
		s.unmirrored = len(s.cells) * cellRoom
	}
	s.shown = len(s.Record)
}

// Reshow is Show for a record that was rewritten. The new copy is whole before
// the old one goes.
func (b *Buffer) Reshow(s *Slot) {
	old := Slot{cells: s.cells, shown: s.shown}
	s.cells, s.shown, s.unmirrored = nil, 0, 0
	b.Show(s)
	b.Discard(&old)
}

// Discard takes all cells from a slot.
func (b *Buffer) Discard(s *Slot) {
	b.open.mu.Lock()
	defer b.open.mu.Unlock()
	b.open.release(s)
}

// Clear ends the slot's record.
func (b *Buffer) Clear(s *Slot) {
	if len(s.cells) > keptCells {
		b.Discard(s)
	} else if b.open.mapped != nil {
		b.open.erase(s)
		runtime.KeepAlive(b)
	}
	s.Record, s.shown, s.hidden = s.Record[:0], 0, false
	if cap(s.Record) > 2*keptCells*cellSize {
		s.Record = nil
	}
}

func (o *openRegion) cell(index uint32) []byte { return o.mapped[int(index)*cellSize:][:cellSize] }

// mirror copies what is new, and then stores the length.
func (o *openRegion) mirror(s *Slot) {
	for at := s.shown; at < len(s.Record); {
		at += copy(o.cell(s.cells[at/cellRoom])[cellHeader+at%cellRoom:], s.Record[at:])
	}
	le.PutUint32(o.cell(s.cells[0]), uint32(len(s.Record)))
}

func (o *openRegion) erase(s *Slot) {
	if s.shown > 0 {
		le.PutUint32(o.cell(s.cells[0]), 0)
	}
}

// grow gives the slot enough cells, or hides its record.
func (o *openRegion) grow(s *Slot) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	want, most := (len(s.Record)+cellRoom-1)/cellRoom, len(o.owners)/4
	more := want - len(s.cells)
	if want > most || s.Lasting && o.lasting+more > most || len(o.free) < more && (s.hidden || !o.reclaim(more)) {
		o.hide(s)
		return false
	}
	if s.Lasting {
		o.lasting += more
	}
	for len(s.cells) < want {
		index := o.free[len(o.free)-1]
		o.free = o.free[:len(o.free)-1]
		if n := len(s.cells); n > 0 && o.mapped != nil {
			le.PutUint32(o.cell(s.cells[n-1])[4:], index)
		}
		o.owners[index], s.cells = s, append(s.cells, index)
	}
	return true
}

// reclaim frees cells until n are free. It takes them from idle slots, in one
// sweep for many calls. Failing that it hides records, each in turn, but never
// those in the first half of the region. So the spans that have been open
// longest stay visible, and spans that leak cannot keep new ones out.
func (o *openRegion) reclaim(n int) bool {
	half := len(o.owners) / 2
	for steps := 0; len(o.free) < n && steps < half; steps++ {
		if o.hand == 0 {
			o.reclaimIdle()
			o.hand = half
			continue
		}
		o.hand--
		if s := o.owners[len(o.owners)-1-o.hand]; s != nil && s.TryLock() {
			if s.shown == 0 {
				o.release(s)
			} else if int(s.cells[0]) >= half {
				o.hide(s)
			}
			s.Unlock()
		}
	}
	return len(o.free) >= n
}

func (o *openRegion) reclaimIdle() {
	for _, s := range slices.Backward(o.owners) {
		if s != nil && s.TryLock() {
			if s.shown == 0 {
				o.release(s)
			}
			s.Unlock()
		}
	}
}

func (o *openRegion) hide(s *Slot) {
	o.release(s)
	if !s.hidden {
		s.hidden = true
		o.hidden.Add(1)
	}
}

// release takes all cells from a slot. The caller holds both locks.
func (o *openRegion) release(s *Slot) {
	if o.mapped != nil {
		o.erase(s)
	}
	for _, index := range slices.Backward(s.cells) {
		o.owners[index] = nil
		o.free = append(o.free, index)
	}
	if s.Lasting {
		o.lasting -= len(s.cells)
	}
	s.cells, s.shown, s.unmirrored = s.cells[:0], 0, 0
}

// VisitOpen visits each visible open record, with its slot locked.
func (b *Buffer) VisitOpen(visit func(payload []byte)) {
	b.open.mu.Lock()
	owners := slices.Clone(b.open.owners)
	b.open.mu.Unlock()
	seen := map[*Slot]bool{nil: true}
	for _, s := range owners {
		if seen[s] {
			continue
		}
		seen[s] = true
		s.Lock()
		if s.shown > 0 {
			visit(s.Record)
		}
		s.Unlock()
	}
}
