package slowphase

import (
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Cause is something that the code of a phase did.
type Cause struct {
	// Words are such as "waiting for sync.Mutex at store.go:41", or "running main.hash".
	Words string
	Time  time.Duration
}

// leastCauseShare says that a cause is named if it takes one part in so many of its phase.
const leastCauseShare = 10

// causesIn sums up the causes in a span, of whose own time some was awaited. Where they
// add up to more than the own time, as the samples of several goroutines can, they are scaled down.
func (w *walker) causesIn(s spantree.Span, awaited time.Duration) *tally {
	if w.causesOf == nil {
		return nil
	}
	causes := w.causesOf(s)
	if len(causes) == 0 {
		return nil
	}
	var total time.Duration
	for _, c := range causes {
		total = spantree.Add(total, c.Time)
	}
	whole := max(total, s.OwnTime())
	byWords := new(tally)
	for _, c := range causes {
		byWords.add(sum{kind: c.Words, time: spantree.Scale(awaited, c.Time, whole)})
	}
	return byWords
}

// addCauses uses up more, which may be nil.
func (s *sum) addCauses(more *tally) {
	if s.causes == nil {
		s.causes = more
	} else if more != nil {
		s.causes.absorb(more)
	}
}

// mainCause returns the cause with the most time, unless that explains little of the phase.
func (s *sum) mainCause() Cause {
	if s.causes == nil || s.causes.leader == nil || s.causes.leader.time < s.time/leastCauseShare {
		return Cause{}
	}
	return Cause{s.causes.leader.kind, s.causes.leader.time}
}
