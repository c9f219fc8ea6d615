package ring

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"
	"weak"
)

// When no more cells can be had, records are hidden by age. The oldest stay, since a hang
// is among them. So do the newest, since a crash is among them, and so that spans which
// leak cannot keep all others out.
//
// A hidden record is missing from a mapped file. This process still finds it, for as long
// as the program can end it.

// An aged is a way to a slot, with its record's age and its weight.
type aged[T any] struct {
	slot   T
	since  int64
	weight int
}

func sortByAge[T any](records []aged[T]) {
	slices.SortStableFunc(records, func(a, b aged[T]) int { return cmp.Compare(a.since, b.since) })
}

// middleOf sorts records by age. It returns those that are in neither the oldest half of
// the weight nor its newest quarter, and never the oldest record.
func middleOf[T any](records []aged[T]) []aged[T] {
	if len(records) == 0 {
		return nil
	}
	sortByAge(records)
	total := 0
	for _, r := range records {
		total += r.weight
	}
	start := 1
	for kept := records[0].weight; start < len(records) && kept+records[start].weight <= total/2; start++ {
		kept += records[start].weight
	}
	end := len(records)
	for kept := 0; end > start && kept+records[end-1].weight <= total/4; end-- {
		kept += records[end-1].weight
	}
	return records[start:end]
}

// middle returns the visible records that are next to be hidden, the oldest first. It
// passes over the slots that are locked or Lasting.
func (o *openRegion) middle() []aged[*Slot] {
	records := make([]aged[*Slot], 0, o.holders.len)
	for s := range o.holders.all {
		if !s.TryLock() {
			continue
		}
		if s.visibleLen > 0 && !s.Lasting {
			records = append(records, aged[*Slot]{s, s.Since, len(s.cells)})
		}
		s.Unlock()
	}
	return middleOf(records)
}

// hideMiddle frees a quarter of the cells in use, so that one sort serves many records. It
// does nothing if a quarter of the cells and of the places for slots are free.
func (o *openRegion) hideMiddle() {
	capacity := int(o.own.end) + len(o.loans.all)*o.cellsPerChunk
	if o.room() >= capacity/4 && o.holders.len <= o.maxHolders*3/4 {
		return
	}
	o.hideAll(o.middle())
}

// hideAll passes over the slots that are locked, or that have gone on to another record.
func (o *openRegion) hideAll(records []aged[*Slot]) {
	for _, r := range records {
		s := r.slot
		if !s.TryLock() {
			continue
		}
		if s.visibleLen > 0 && s.Since == r.since {
			o.hide(s)
		}
		s.Unlock()
	}
}

// hide takes all cells from a slot that has a record.
func (o *openRegion) hide(s *Slot) {
	o.release(s)
	o.hidden.add(s)
}

// showHidden shows hidden records again, the oldest first, until one finds no room.
// The caller holds no lock.
func (b *Buffer) showHidden() {
	o := &b.open
	o.mu.Lock()
	records := o.hidden.list()
	o.mu.Unlock()
	sortByAge(records)
	for _, r := range records {
		s := r.slot.Value()
		if s == nil {
			o.mu.Lock()
			o.hidden.forget(r.slot)
			o.mu.Unlock()
		} else if !b.showAgain(s) {
			return
		}
	}
}

// showAgain shows a hidden record if there is room, or if it is among the oldest. It reports
// false if that leaves it hidden, and so would any newer one. The caller holds no lock.
func (b *Buffer) showAgain(s *Slot) bool {
	o := &b.open
	s.Lock()
	defer s.Unlock()
	if !s.isHidden {
		return true
	}
	b.Show(s)
	if !s.isHidden {
		return true
	}

	o.mu.Lock()
	canFit := o.isWithinQuota(s)
	if canFit {
		o.releaseIdleSlots()
		if middle := o.middle(); len(middle) > 0 && s.Since < middle[0].since && !o.hasRoomFor(s) {
			o.hideAll(middle)
		}
	}
	o.mu.Unlock()
	b.Show(s)
	return !s.isHidden || !canFit
}

// hiddenSlots has the slots whose record is hidden. It points to them weakly, so a span that
// the program dropped without ending it is collected. openRegion.mu guards it, but for the counts.
type hiddenSlots struct {
	// records has each slot's [Slot.Since].
	records map[weak.Pointer[Slot]]int64
	// pruneAt is the number of records at which add looks for those that were collected.
	pruneAt int
	// limit bounds the records. The collector alone does not: it spares every slot that is
	// looked at while it runs, and on a large heap that can be all of them, each time.
	limit int

	// ever counts the records that were hidden at some time.
	ever atomic.Uint64
	// forgotten counts those that were collected while hidden, or given up at the limit.
	forgotten atomic.Uint64
}

const (
	minHiddenLimit = 1 << 18
	minPruneAt     = 256
)

// add takes a slot, which may be there already. The caller holds its lock.
func (h *hiddenSlots) add(s *Slot) {
	if !s.wasHidden {
		s.wasHidden = true
		h.ever.Add(1)
	}
	if len(h.records) >= h.pruneAt {
		h.prune()
	}
	s.isHidden = true
	h.records[weak.Make(s)] = s.Since
}

// remove does nothing for a slot that is not hidden. The caller holds its lock.
func (h *hiddenSlots) remove(s *Slot) {
	if s.isHidden {
		s.isHidden = false
		delete(h.records, weak.Make(s))
	}
}

// alive returns the slots, and forgets those that were collected.
func (h *hiddenSlots) alive() (slots []*Slot) {
	for pointer := range h.records {
		if s := pointer.Value(); s != nil {
			slots = append(slots, s)
		} else {
			h.forget(pointer)
		}
	}
	return slots
}

// list returns the records without looking at their slots.
func (h *hiddenSlots) list() (records []aged[weak.Pointer[Slot]]) {
	for pointer, since := range h.records {
		records = append(records, aged[weak.Pointer[Slot]]{pointer, since, 1})
	}
	return records
}

// forget does nothing for a record that is not there.
func (h *hiddenSlots) forget(pointer weak.Pointer[Slot]) {
	if _, isThere := h.records[pointer]; isThere {
		delete(h.records, pointer)
		h.forgotten.Add(1)
	}
}

// prune forgets the slots that were collected and, near the limit, those of middle age.
func (h *hiddenSlots) prune() {
	if len(h.alive()) > h.limit*3/4 {
		for _, r := range middleOf(h.list()) {
			h.forget(r.slot)
		}
	}
	// A map never shrinks by itself.
	left := make(map[weak.Pointer[Slot]]int64, len(h.records))
	maps.Copy(left, h.records)
	h.records = left
	h.pruneAt = min(max(2*len(left), minPruneAt), h.limit)
}

// Forgotten counts the records that [Buffer.VisitOpen] stopped visiting before they ended.
func (b *Buffer) Forgotten() uint64 { return b.open.hidden.forgotten.Load() }

// CountHidden counts records that their writer has no room to show in a mapped file.
func (b *Buffer) CountHidden(records int) {
	b.open.hidden.ever.Add(uint64(records))
	b.Publish()
}
