package spantree

import (
	"cmp"
	"iter"
	"slices"
	"time"
)

// CriticalSegments yields, in order, the times at which the critical path ends in
// this span.
//
// At each moment of a root, the critical path leads from the root to the running
// child that ends last, and so on down, to a span that waits for no child. It takes
// a child that outlives its parent only where no other runs, and never a detached one.
// It takes a wait only where no other child runs.
func (s Span) CriticalSegments() iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		n := s.node()
		if !n.interrupted {
			s.SelfSegmentsWithin(n.critical)(yield)
			return
		}
		for _, segment := range s.tree.interrupted[s.index] {
			if !yield(segment) {
				return
			}
		}
	}
}

// CriticalTime returns the length of [Span.CriticalSegments]. Its sum over a trace
// is [Trace.Duration].
func (s Span) CriticalTime() (sum time.Duration) {
	for segment := range s.CriticalSegments() {
		sum += segment.Duration()
	}
	return sum
}

// markCriticalPaths sets the critical interval of every node.
//
// The roots of a trace divide its time as siblings do. Each node then divides its
// critical interval among its children. A parent precedes its children in t.nodes,
// so one pass is enough.
func (t *Tree) markCriticalPaths() {
	var roots []*node
	for i := range t.traces {
		roots = t.chooseRoots(roots[:0], &t.traces[i])
		divideCritical(allTime, roots)
	}

	// contested has the outermost nodes among whose children critical intervals overlap.
	var contested []Span
	var contestedUntil int32
	var inside, outliving []*node
	for i := range int32(len(t.nodes)) {
		n := &t.nodes[i]
		if n.critical.isEmpty() || n.subtreeEnd == i+1 {
			continue
		}
		inside, outliving = inside[:0], outliving[:0]
		for next := i + 1; next < n.subtreeEnd; next = t.nodes[next].subtreeEnd {
			switch child := &t.nodes[next]; {
			case child.detached:
			case child.role == waitRole:
				child.critical = child.Clip(n.critical)
			case child.outlives(n):
				outliving = append(outliving, child)
			default:
				inside = append(inside, child)
			}
		}
		divideCritical(n.critical, inside)
		if len(outliving) == 0 {
			continue
		}
		divideCritical(n.critical, outliving)
		if len(inside) > 0 && i >= contestedUntil {
			contested = append(contested, Span{t, i})
			contestedUntil = n.subtreeEnd
		}
	}
	for _, top := range contested {
		t.settleContest(top)
	}
}

// settleContest takes from the spans below top the critical time that they lose to
// a child which ends inside its parent.
func (t *Tree) settleContest(top Span) {
	d := Descent{outermost: top, extent: func(n *node) Interval { return n.critical }}
	d.Walk(top, func(s Span, w Window) bool {
		if w.Duration() == w.bounds.Duration() {
			return true
		}
		var kept []Interval
		for segment := range s.SelfSegmentsWithin(w.bounds) {
			kept = w.taken.appendFree(kept, segment)
		}
		s.node().interrupted = true
		if len(kept) > 0 {
			if t.interrupted == nil {
				t.interrupted = map[int32][]Interval{}
			}
			t.interrupted[s.index] = kept
		}
		return true
	})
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
