package spantree

import (
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Aligned returns a tree of some of t's traces, in which each is moved in time to
// start with the earliest of them. Durations, self times and critical paths stay
// as they are, and so does [Span.Timestamps].
func (t *Tree) Aligned(traces []Trace) *Tree {
	aligned := *t
	aligned.nodes = nil
	aligned.traces = nil
	aligned.interrupted = map[int32][]Interval{}
	aligned.waited = map[int32][]Interval{}
	aligned.moved = map[pcommon.TraceID]int64{}

	start := int64(math.MaxInt64)
	for _, trace := range traces {
		start = min(start, trace.Interval().Start)
	}
	for _, trace := range traces {
		aligned.appendMoved(trace, start-trace.Interval().Start)
	}
	return &aligned
}

// appendMoved copies a trace of another tree, and adds offset to its times.
func (t *Tree) appendMoved(trace Trace, offset int64) {
	move := func(i Interval) Interval { return Interval{i.Start + offset, i.End + offset} }
	moveAll := func(segments []Interval) []Interval {
		moved := slices.Clone(segments)
		for i := range moved {
			moved[i] = move(moved[i])
		}
		return moved
	}
	distance := int32(len(t.nodes)) - trace.from
	for index := trace.from; index < trace.to; index++ {
		n := trace.tree.nodes[index]
		n.Interval = move(n.Interval)
		n.critical = move(n.critical)
		n.subtreeEnd += distance
		if n.parent != none {
			n.parent += distance
		}
		if n.interrupted {
			t.interrupted[index+distance] = moveAll(trace.tree.interrupted[index])
		}
		if n.isAwaitedWait() {
			t.waited[index+distance] = moveAll(trace.tree.waited[index])
		}
		t.nodes = append(t.nodes, n)
	}
	t.moved[trace.id] = int64(trace.Moved()) + offset
	trace.tree = t
	trace.from += distance
	trace.to += distance
	trace.root += distance
	t.traces = append(t.traces, trace)
}

// Moved returns what [Tree.Aligned] added to the trace's times.
func (t Trace) Moved() time.Duration { return time.Duration(t.tree.moved[t.id]) }

// moved returns what [Tree.Aligned] added to the span's times.
func (s Span) moved() int64 {
	if s.tree.moved == nil {
		return 0
	}
	return s.tree.moved[s.TraceID()]
}
