package spantree

import (
	"cmp"
	"slices"
	"time"
)

// A traceKind says what a trace stands for, and so what its duration means. The
// kinds are declared in the order in which [BySlowness] ranks them.
type traceKind int

const (
	// A requestTrace has a real root. Its duration is how long somebody waited.
	requestTrace traceKind = iota
	// A trackTrace has a synthetic root, which stands for a thread or a track, and
	// some real spans. Its duration is only how long the track was watched.
	trackTrace
	// An eventsOnlyTrace has only synthetic spans, which exist to hold events.
	eventsOnlyTrace
)

func (t Trace) kind() traceKind {
	if !t.Root().IsSynthetic() {
		return requestTrace
	}
	for s := range t.Spans() {
		if !s.IsSynthetic() {
			return trackTrace
		}
	}
	return eventsOnlyTrace
}

// BySlowness returns the traces by [Trace.Duration], the longest first. Traces
// with a synthetic root follow all others.
func BySlowness(traces []Trace) []Trace {
	// The kind and the duration can each take a walk over the trace, so find them once.
	type rankedTrace struct {
		trace    Trace
		kind     traceKind
		duration time.Duration
	}
	ranked := make([]rankedTrace, len(traces))
	for i, t := range traces {
		ranked[i] = rankedTrace{trace: t, kind: t.kind(), duration: t.Duration()}
	}
	slices.SortStableFunc(ranked, func(a, b rankedTrace) int {
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(b.duration, a.duration))
	})
	sorted := make([]Trace, len(ranked))
	for i := range ranked {
		sorted[i] = ranked[i].trace
	}
	return sorted
}

// FailedFirst moves the traces that [Trace.Failed] to the front, and otherwise
// keeps their order.
func FailedFirst(traces []Trace) {
	var others []Trace
	failed := traces[:0]
	for _, t := range traces {
		if t.Failed() {
			failed = append(failed, t)
		} else {
			others = append(others, t)
		}
	}
	copy(traces[len(failed):], others)
}

// ByStart sorts traces of one tree in place, into the order of [Tree.Traces].
func ByStart(traces []Trace) {
	slices.SortFunc(traces, func(a, b Trace) int { return a.Root().Index() - b.Root().Index() })
}

// Slowest returns the tree's traces in the order of [BySlowness]. It leaves out
// the traces that only hold events, unless the tree has no other traces.
func (t *Tree) Slowest() []Trace {
	traces := BySlowness(t.Traces())
	firstEventsOnly := slices.IndexFunc(traces, func(t Trace) bool { return t.kind() == eventsOnlyTrace })
	if firstEventsOnly > 0 {
		return traces[:firstEventsOnly]
	}
	return traces
}

// CountTracks returns how many of the traces have a synthetic root, and so stand
// for a thread or a track.
func CountTracks(traces []Trace) (n int) {
	for _, t := range traces {
		if t.kind() != requestTrace {
			n++
		}
	}
	return n
}
