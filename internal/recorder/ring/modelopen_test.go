package ring

import (
	"bytes"
	"cmp"
	"slices"
)

// This file has the steps of a trial that concern open records. The model leaves it to the buffer just which records
// it hides and when it borrows, and checks each choice against the rules.

// ownCells is the number of cells in the smallest buffer: an eighth of it, in cells of 128 bytes.
const ownCells = MinSize / 8 / 128

// A modelSlot is a slot, and what the model knows of its record.
type modelSlot struct {
	slot Slot
	// record is nil between records.
	record []byte
	// missing says that the record is hidden now, and counted that it ever was.
	missing, counted bool
}

func (s *modelSlot) cellsNeeded() int { return (len(s.record) + 119) / 120 }

func (s *modelSlot) isOversized() bool { return s.cellsNeeded() > ownCells/4 }

func (tr *trial) changeSlots() {
	for range pick(tr, 10, 40) {
		s := &tr.slots[tr.random.IntN(len(tr.slots))]
		cellsBefore := s.cellsNeeded()
		others := slices.DeleteFunc(tr.visibleByAge(), func(other *modelSlot) bool { return other == s })
		tr.changeSlot(s)
		tr.followLoans()
		hidden, shown := tr.findHidden()
		if len(shown) > 1 || len(shown) == 1 && shown[0] != s {
			tr.Fatal("a change to one record has shown another")
		}
		if slices.ContainsFunc(hidden, func(s *modelSlot) bool { return !s.isOversized() }) {
			tr.checkFull(cellsBefore)
		}
		tr.checkOnlyMiddleIsHidden(others)
	}
}

func (tr *trial) changeSlot(s *modelSlot) {
	s.slot.Lock()
	defer s.slot.Unlock()
	if s.record == nil {
		tr.records++
		s.slot.Since = int64(tr.records)
	}
	size := pick(tr, MinPayload, 100, 120, 121, 700, 1500)
	switch tr.random.IntN(5) {
	case 0:
		tr.buffer.Clear(&s.slot)
		s.record, s.missing, s.counted = nil, false, false
	case 1:
		s.record = tr.payload(size)
		s.slot.Record = slices.Clone(s.record)
		tr.buffer.Reshow(&s.slot)
	default:
		more := tr.payload(size)
		s.record = append(s.record, more...)
		s.slot.Record = append(s.slot.Record, more...)
		tr.buffer.Show(&s.slot)
	}
}

// beat does what the heartbeat of a mapped file does.
func (tr *trial) beat() {
	if tr.file == nil {
		return
	}
	tr.buffer.showHidden()
	tr.followLoans()
	_, shown := tr.findHidden()
	tr.shownAgain += len(shown)
	for _, s := range tr.openByAge() {
		if s.missing && !s.isOversized() {
			tr.checkFull(0)
		}
	}
	all := slices.DeleteFunc(tr.openByAge(), (*modelSlot).isOversized)
	if len(all) > 0 && all[0].missing {
		tr.Fatal("the oldest record is hidden after a beat")
	}

	tr.buffer.repayLoans()
	lent := int(tr.buffer.open.loans.count.Load())
	tr.repaid += tr.model.lent - lent
	tr.model.lent = lent
	if hidden, _ := tr.findHidden(); len(hidden) > 0 {
		tr.Fatal("a record was hidden to repay a loan that the ring did not need")
	}
}

// followLoans has the model lend as many chunks as the buffer has.
func (tr *trial) followLoans() {
	for tr.model.lent < int(tr.buffer.open.loans.count.Load()) {
		if !tr.model.canLend() {
			tr.Fatalf("the ring has lent a chunk that it cannot spare, after %d", tr.model.lent)
		}
		tr.model.lend()
	}
}

// checkRecall follows writes to the ring.
func (tr *trial) checkRecall(hasRecalled bool) {
	if lent := int(tr.buffer.open.loans.count.Load()); lent != tr.model.lent {
		tr.Fatalf("%d chunks are lent, want %d", lent, tr.model.lent)
	}
	if hidden, shown := tr.findHidden(); len(shown) > 0 || len(hidden) > 0 && !hasRecalled {
		tr.Fatalf("writes have hidden %d records and shown %d", len(hidden), len(shown))
	}
}

// checkFull requires that no chunk can be borrowed, and that the records may need more cells than there are. A record
// that is rewritten has its old cells too for a moment.
func (tr *trial) checkFull(oldCells int) {
	chunks := tr.model.lent
	if tr.file == nil {
		chunks = tr.model.maxChunks * 7 / 8
	} else if tr.model.canLend() {
		tr.Fatal("a record is hidden, though the ring can spare a chunk")
	}
	mostInUse := max(oldCells, keptCells)
	for i := range tr.slots {
		mostInUse += max(tr.slots[i].cellsNeeded(), keptCells)
	}
	if cells := ownCells + chunks*(tr.model.chunkRoom/128); mostInUse <= cells {
		tr.Fatalf("a record is hidden, with at most %d of %d cells in use", mostInUse, cells)
	}
}

// checkOnlyMiddleIsHidden takes records that were visible, the oldest first.
func (tr *trial) checkOnlyMiddleIsHidden(records []*modelSlot) {
	total := 0
	for _, s := range records {
		total += s.cellsNeeded()
	}
	older := 0
	for i, s := range records {
		// A slot may have more cells than its record needs, from an earlier one.
		isOldest := older+s.cellsNeeded()+(i+1)*(keptCells-1) <= total/2
		isNewest := total-older+(len(records)-i)*(keptCells-1) <= total/4
		if s.missing && (i == 0 || isOldest || isNewest) {
			tr.Fatalf("record %d of %d is hidden, after %d of %d cells", i, len(records), older, total)
		}
		older += s.cellsNeeded()
	}
}

func (tr *trial) openByAge() (open []*modelSlot) {
	for i := range tr.slots {
		if tr.slots[i].record != nil {
			open = append(open, &tr.slots[i])
		}
	}
	slices.SortFunc(open, func(a, b *modelSlot) int { return cmp.Compare(a.slot.Since, b.slot.Since) })
	return open
}

func (tr *trial) visibleByAge() []*modelSlot {
	return slices.DeleteFunc(tr.openByAge(), func(s *modelSlot) bool { return s.missing })
}

// findHidden learns which records have been hidden since its last call, and which shown again.
func (tr *trial) findHidden() (hidden, shown []*modelSlot) {
	for _, s := range tr.openByAge() {
		switch {
		case s.isOversized() && !s.slot.isHidden:
			tr.Fatalf("an open record of %d bytes has cells", len(s.record))
		case s.slot.isHidden && !s.missing:
			hidden = append(hidden, s)
		case !s.slot.isHidden && s.missing:
			shown = append(shown, s)
		}
		s.missing = s.slot.isHidden
		if s.missing && !s.counted {
			s.counted = true
			tr.hidden++
		}
	}
	var visited [][]byte
	tr.buffer.VisitOpen(func(payload []byte) { visited = append(visited, payload) })
	tr.checkOpen("VisitOpen", visited, func(*modelSlot) bool { return true })
	return hidden, shown
}

func (tr *trial) checkOpen(what string, got [][]byte, isWanted func(*modelSlot) bool) {
	var want [][]byte
	for _, s := range tr.openByAge() {
		if isWanted(s) {
			want = append(want, s.record)
		}
	}
	slices.SortFunc(got, bytes.Compare)
	slices.SortFunc(want, bytes.Compare)
	if !slices.EqualFunc(got, want, bytes.Equal) {
		tr.Fatalf("%s has %d open records, which are not the %d that it should have", what, len(got), len(want))
	}
}
