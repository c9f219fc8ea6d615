package spantree

import (
	"iter"
	"time"
)

// SelfSegmentsWithin yields, in order, the parts of window in which the span ran
// and none of its children did, other than detached ones. A wait lacks the time
// that its siblings take. No part is empty, and no two parts touch.
func (s Span) SelfSegmentsWithin(window Interval) iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		n := s.node()
		if n.isAwaitedWait() {
			clipAll(s.tree.waited[s.index], window)(yield)
			return
		}
		s.yieldGaps(n.Clip(window), true, yield)
	}
}

// yieldGaps yields, in order, the parts of window in which no child ran, other than
// detached ones. Waits count as children only if withWaits.
func (s Span) yieldGaps(window Interval, withWaits bool, yield func(Interval) bool) {
	// The cursor sweeps over the children, which are in order of start. All time
	// before the cursor has been yielded, or is covered by a child.
	nodes := s.tree.nodes
	cursor, end := window.Start, window.End
	for i := s.index + 1; i < nodes[s.index].subtreeEnd && cursor < end; i = nodes[i].subtreeEnd {
		child := &nodes[i]
		if child.Start >= end {
			break
		}
		if child.detached || child.role == waitRole && !withWaits {
			continue
		}
		if child.isEmpty() {
			continue // It would split a segment into two that touch.
		}
		if child.Start > cursor && !yield(Interval{cursor, child.Start}) {
			return
		}
		cursor = max(cursor, child.End)
	}
	if cursor < end {
		yield(Interval{cursor, end})
	}
}

// SelfTime returns how long the span ran while it waited for no child. A call
// takes time in proportion to the number of children.
func (s Span) SelfTime() time.Duration { return s.SelfTimeWithin(s.Interval()) }

// SelfTimeWithin returns the part of [Span.SelfTime] that lies in window.
func (s Span) SelfTimeWithin(window Interval) (sum time.Duration) {
	for segment := range s.SelfSegmentsWithin(window) {
		sum += segment.Duration()
	}
	return sum
}
