package spantree

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/marker"
)

// A standing says how much a trace's length means.
type standing int

const (
	// A request's length is what somebody waited.
	request standing = iota
	// A thread or track has a synthetic root, as long as it was watched.
	thread
	// A carrier has only synthetic spans, for the sake of their events.
	carrier
)

func (t Trace) standing() standing {
	for s := range t.Spans() {
		switch {
		case s.Flag(marker.KeySynthetic):
		case s == t.Root():
			return request
		default:
			return thread
		}
	}
	return carrier
}

// BySlowness returns the traces by length, the longest first. Those with a
// synthetic root follow all others.
func BySlowness(traces []Trace) []Trace {
	type ranked struct {
		Trace
		standing standing
		length   time.Duration
	}
	all := make([]ranked, len(traces))
	for i, t := range traces {
		all[i] = ranked{t, t.standing(), t.Interval().Duration()}
	}
	slices.SortStableFunc(all, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(b.length, a.length))
	})
	sorted := make([]Trace, len(all))
	for i := range all {
		sorted[i] = all[i].Trace
	}
	return sorted
}

// ByStart puts traces of one tree back in its order.
func ByStart(traces []Trace) {
	slices.SortFunc(traces, func(a, b Trace) int { return a.Root().Index() - b.Root().Index() })
}

// Slowest is [BySlowness] without the traces that only carry events, unless
// there are no others.
func (t *Tree) Slowest() []Trace {
	traces := BySlowness(t.Traces())
	if i := slices.IndexFunc(traces, func(t Trace) bool { return t.standing() == carrier }); i > 0 {
		return traces[:i]
	}
	return traces
}

// CountTracks returns how many of the traces stand for a thread or a track, as
// their synthetic roots say.
func CountTracks(traces []Trace) (n int) {
	for _, t := range traces {
		if t.standing() != request {
			n++
		}
	}
	return n
}
