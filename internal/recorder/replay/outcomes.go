package replay

import (
	"maps"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// This file settles the provisional markers of spans that were open, by what happened afterwards.

// Outcomes say what some recordings of one run know of such spans. The zero value knows nothing.
type Outcomes struct {
	// handedOver has the spans that another goroutine ended than started them.
	handedOver map[record.IDs]bool
	// explainedAt has the last time at which markers were made for a span.
	explainedAt map[record.IDs]int64
	// takeOvers has for a span the last record which says that another shows its markers provisionally.
	takeOvers map[record.IDs]record.Explained
}

func newOutcomes() Outcomes {
	return Outcomes{map[record.IDs]bool{}, map[record.IDs]int64{}, map[record.IDs]record.Explained{}}
}

func (r *Run) noteExplained(e record.Explained) {
	r.outcomes.explainedAt[e.Span] = max(r.outcomes.explainedAt[e.Span], e.Time)
	if e.IsProvisional {
		r.provisional[e.Span] = e
	}
	if e.TookOver != (record.IDs{}) && e.Time > r.outcomes.takeOvers[e.TookOver].Time {
		r.outcomes.takeOvers[e.TookOver] = e
	}
}

// Follow takes what the later recordings of the run know, before any marker is visited. It returns what all know.
func (r *Run) Follow(later Outcomes) Outcomes {
	maps.Copy(r.outcomes.handedOver, later.handedOver)
	maps.Copy(r.outcomes.takeOvers, later.takeOvers)
	for span, at := range later.explainedAt {
		r.outcomes.explainedAt[span] = max(r.outcomes.explainedAt[span], at)
	}
	return r.outcomes
}

// replacedAt returns the last time at which a span's markers were made anew, under itself or under another span.
func (o Outcomes) replacedAt(span record.IDs) int64 {
	last := o.explainedAt[span]
	if takeOver := o.takeOvers[span]; takeOver.Time >= o.explainedAt[takeOver.Span] {
		last = max(last, takeOver.Time)
	}
	return last
}

// settle reports whether an item counts, and moves a marker to the span that has turned out to own it.
func (r *Run) settle(item *Item) bool {
	m, isMarker := record.AsMarker(item.Payload)
	if !isMarker || !item.IsProvisional {
		return true
	}
	span := m.Parent()
	if r.outcomes.replacedAt(span) > r.provisional[span].Time {
		return false
	}
	if !item.IsOfStarter {
		return true
	}
	owner := r.ownerOfStartersTime(span)
	if owner != span {
		item.Payload = m.MovedUnder(owner)
	}
	return owner != record.IDs{}
}

// ownerOfStartersTime returns the innermost span, from one outwards, that was not handed over. It may be zero.
func (r *Run) ownerOfStartersTime(span record.IDs) record.IDs {
	var passed []record.IDs
	for {
		note, hasNote := r.provisional[span]
		if !hasNote || !r.outcomes.handedOver[span] {
			break
		}
		passed = append(passed, span)
		r.setAround(span, record.IDs{}) // That ends a circle, which a damaged file can have.
		if span = note.Around; span == (record.IDs{}) {
			break
		}
	}
	for _, handedOver := range passed { // One goroutine can have thousands of jobs open, each with markers.
		r.setAround(handedOver, span)
	}
	return span
}

func (r *Run) setAround(span, around record.IDs) {
	note := r.provisional[span]
	note.Around = around
	r.provisional[span] = note
}
