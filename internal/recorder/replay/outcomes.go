package replay

import (
	"maps"
	"math"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// This file settles the derived markers that were made while their spans were open, by what happened afterwards.

// Outcomes say what some recordings of one run know of such spans. The zero value knows nothing.
type Outcomes struct {
	// handedOver has the spans that another goroutine ended than started them.
	handedOver map[record.IDs]bool
	// explainedAt has the last time at which markers were made for a span.
	explainedAt map[record.IDs]int64
	// around is [record.Explained.Around].
	around map[record.IDs]record.IDs
}

func newOutcomes() Outcomes {
	return Outcomes{map[record.IDs]bool{}, map[record.IDs]int64{}, map[record.IDs]record.IDs{}}
}

func (r *Run) noteExplained(e record.Explained) {
	r.outcomes.explainedAt[e.Span] = max(r.outcomes.explainedAt[e.Span], e.Time)
	if e.IsOpen {
		r.outcomes.around[e.Span] = e.Around
	}
	if e.IsProvisional {
		r.provisionalAt[e.Span] = e.Time
	}
}

// Follow takes what the later recordings of the run know, which have been read. It returns that for the next.
func (r *Run) Follow(later Outcomes) Outcomes {
	maps.Copy(r.outcomes.handedOver, later.handedOver)
	maps.Copy(r.outcomes.around, later.around)
	for span, at := range later.explainedAt {
		r.outcomes.explainedAt[span] = max(r.outcomes.explainedAt[span], at)
	}
	next := r.outcomes
	next.explainedAt = maps.Clone(next.explainedAt)
	for span := range r.provisionalAt { // A mapped file can be later than a snapshot, and have older ones.
		next.explainedAt[span] = math.MaxInt64
	}
	return next
}

// maxHandOvers bounds the way through spans around each other, which a damaged file can make a circle.
const maxHandOvers = 64

// settle reports whether an item counts, and moves a marker to the span that has turned out to own it.
func (r *Run) settle(item *Item) bool {
	m, isMarker := record.AsMarker(item.Payload)
	if !isMarker || !item.IsProvisional && !item.IsOfStarter {
		return true
	}
	owner := m.Parent()
	if item.IsProvisional && r.outcomes.explainedAt[owner] > r.provisionalAt[owner] {
		return false
	}
	for range maxHandOvers {
		around, isKnown := r.outcomes.around[owner]
		if !item.IsOfStarter || !isKnown || !r.outcomes.handedOver[owner] {
			break
		}
		if around == (record.IDs{}) {
			return false // Its goroutine was in no span.
		}
		owner = around
	}
	if owner != m.Parent() {
		item.Payload = m.MovedUnder(owner)
	}
	return true
}
