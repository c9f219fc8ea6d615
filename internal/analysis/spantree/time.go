package spantree

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"
)

// An Interval is a stretch of time in Unix nanoseconds. End is never before Start.
type Interval struct{ Start, End int64 }

// Duration returns the interval's length.
func (i Interval) Duration() time.Duration { return time.Duration(i.End - i.Start) }

// Clip returns the part of the interval that lies in window, which may be empty.
func (i Interval) Clip(window Interval) Interval {
	start := max(i.Start, window.Start)
	return Interval{start, max(start, min(i.End, window.End))}
}

// Add returns the sum of two durations that are not negative. It stops at the
// longest there is, which a few spans with wrong times would pass.
func Add(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// year2000 tells a missing start from a clock that starts at zero.
const year2000 = 946_684_800e9

// interval is given the first start of the record's trace.
func (r *record) interval(first int64) Interval {
	start, end := int64(min(r.start, math.MaxInt64)), int64(min(r.end, math.MaxInt64))
	switch {
	case start == 0 && end == 0:
		start = first
	case start == 0 && end > year2000:
		start = end
	}
	return Interval{start, max(start, end)}
}

// Interval returns when the span ran. It is not clipped to the parent.
func (s Span) Interval() Interval { return s.node().Interval }

// Duration returns the length of [Span.Interval].
func (s Span) Duration() time.Duration { return s.node().Duration() }

// SelfSegmentsWithin yields, in order, the parts of window in which the span ran
// and none of its children did. None is empty, and no two touch.
func (s Span) SelfSegmentsWithin(window Interval) iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		nodes := s.tree.nodes
		n := &nodes[s.index]
		from, to := max(window.Start, n.Start), min(window.End, n.End)
		for i := s.index + 1; i < n.after && from < to && nodes[i].Start < to; i = nodes[i].after {
			child := nodes[i].Interval
			if child.Start == child.End {
				continue
			}
			if child.Start > from && !yield(Interval{from, child.Start}) {
				return
			}
			from = max(from, child.End)
		}
		if from < to {
			yield(Interval{from, to})
		}
	}
}

// SelfTime returns the span's duration less the union of its children, clipped
// to it. It takes time in proportion to the number of children.
func (s Span) SelfTime() time.Duration { return s.SelfTimeWithin(s.Interval()) }

// SelfTimeWithin returns the part of [Span.SelfTime] that lies in window.
func (s Span) SelfTimeWithin(window Interval) (sum time.Duration) {
	for segment := range s.SelfSegmentsWithin(window) {
		sum += segment.Duration()
	}
	return sum
}

// Critical returns the part of the span in which its root waited for it or for
// one of its descendants. It is empty for a span that is off the critical path.
//
// At each moment of a root, the critical path leads from the root to the running
// child that ends last, and so on down, to a span with no running child.
func (s Span) Critical() Interval { return s.node().critical }

// CriticalSegments yields the times at which the critical path ends in this span.
func (s Span) CriticalSegments() iter.Seq[Interval] { return s.SelfSegmentsWithin(s.Critical()) }

// CriticalTime returns the length of [Span.CriticalSegments]. Its sum over a
// root's subtree is the root's duration.
func (s Span) CriticalTime() time.Duration { return s.SelfTimeWithin(s.Critical()) }

// findCriticalPath shares each span's critical interval among its children,
// from the end backwards.
func (t *Tree) findCriticalPath() {
	var children []*node
	for i := range t.nodes {
		n := &t.nodes[i]
		if n.parent == none {
			n.critical = n.Interval
		}
		left := n.critical
		if left.Start == left.End {
			continue
		}
		children = children[:0]
		for c := int32(i + 1); c < n.after; c = t.nodes[c].after {
			children = append(children, &t.nodes[c])
		}
		slices.SortFunc(children, func(a, b *node) int {
			if a.End != b.End {
				return cmp.Compare(a.End, b.End)
			}
			return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.record.id, a.record.id))
		})
		for _, c := range slices.Backward(children) {
			if share := (Interval{max(c.Start, left.Start), min(c.End, left.End)}); share.Start < share.End {
				c.critical, left.End = share, share.Start
			}
		}
	}
}
