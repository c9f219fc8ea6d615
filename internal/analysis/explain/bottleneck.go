// Package explain picks out of a trace what tells its story: the span to blame for
// its time, the spans in which failures began, the few events and attributes that
// say why, and the traces that it is linked with.
package explain

import (
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Culprit is the operation, a service and a span name, that took the most of some time.
type Culprit struct {
	// Span is the operation's span with the largest part of Time.
	Span spantree.Span
	Time time.Duration
}

// Bottleneck returns the operation with the most of a trace's critical path.
func Bottleneck(trace spantree.Trace) (Culprit, bool) {
	return largest(trace, spantree.Span.OwnCriticalTime)
}

// AfterRoot returns the operation with the most self time after the root has ended.
func AfterRoot(trace spantree.Trace) (Culprit, bool) {
	after := trace.AfterRoot()
	if after.Duration() == 0 {
		return Culprit{}, false
	}
	return largest(trace, func(s spantree.Span) time.Duration { return s.OwnTimeWithin(after) })
}

// An operation is what the spans that do the same thing share.
type operation struct{ service, name string }

func operationOf(s spantree.Span) operation { return operation{s.Service(), s.Name()} }

// largest never returns a synthetic span, whose own time is that of an idle thread.
// A wait counts for the span that waited.
func largest(trace spantree.Trace, timeOf func(spantree.Span) time.Duration) (top Culprit, found bool) {
	type tally struct {
		Culprit
		longest time.Duration
	}
	sums := map[operation]tally{}
	for s := range trace.Spans() {
		part := timeOf(s)
		if part == 0 || s.IsPartOfParent() || s.IsSynthetic() {
			continue
		}
		sum := sums[operationOf(s)]
		sum.Time = spantree.Add(sum.Time, part)
		if part > sum.longest {
			sum.Span, sum.longest = s, part
		}
		sums[operationOf(s)] = sum
		if sum.Time > top.Time {
			top = sum.Culprit
		}
	}
	return top, top.Time > 0
}
