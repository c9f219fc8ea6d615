package spantree

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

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

// markCriticalPath sets the critical interval of every node.
//
// A root is critical from start to end. Each node then divides its critical
// interval among its children. A parent precedes its children in t.nodes, so one
// pass is enough.
func (t *Tree) markCriticalPath() {
	var children []*node
	for i := range t.nodes {
		n := &t.nodes[i]
		if n.parent == none {
			n.critical = n.Interval
		}
		if n.critical.isEmpty() {
			continue
		}
		children = children[:0]
		for child := int32(i + 1); child < n.subtreeEnd; child = t.nodes[child].subtreeEnd {
			children = append(children, &t.nodes[child])
		}
		divideCritical(n.critical, children)
	}
}

// divideCritical divides a parent's critical interval among its children, from
// the end backwards. The child that ends last takes all of the interval that it
// covers. The other children, in turn, divide what lies before that child's start.
// The slice of children is reordered.
func divideCritical(critical Interval, children []*node) {
	slices.SortFunc(children, compareEnds)
	remaining := critical
	for _, child := range slices.Backward(children) {
		share := child.Clip(remaining)
		if share.isEmpty() {
			continue
		}
		child.critical = share
		remaining.End = share.Start
	}
}

// compareEnds orders siblings by end. Of two that end together, the one that
// started first, or else has the lower id, counts as ending last.
func compareEnds(a, b *node) int {
	if a.End != b.End {
		return cmp.Compare(a.End, b.End)
	}
	return cmp.Or(cmp.Compare(b.Start, a.Start), cmp.Compare(b.stored.id, a.stored.id))
}
