package spantree

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A Tree is a forest of spans that never changes. It is safe for concurrent use.
//
// Its spans are numbered from zero in the order of a waterfall: traces by their
// first start, each span before its descendants, and siblings by start.
type Tree struct {
	nodes  []node  // One for each span, in the tree's order.
	traces []Trace // In order. Their ranges of nodes adjoin, and cover all nodes.

	resources []*Resource // By Resource.Index.
	scopes    []*Scope    // By Scope.Index.

	// The tree shares these tables with its Builder.
	traceIDs   []pcommon.TraceID // By storedSpan.traceIndex.
	names      []string          // By storedSpan.nameIndex.
	keys       *keyTable
	typeScopes map[string]*Scope
}

// A node is a span's place in the tree, and what analysis has found about it.
//
// Tree.nodes is in depth-first order, so a node needs no list of children. For the
// node at index i:
//
//   - Its parent has an index below i.
//   - Its descendants are the nodes from i+1 up to, but not including, subtreeEnd.
//   - Its first child, if it has any, is at i+1.
//   - Its next sibling, if it has any, is at subtreeEnd, and starts no earlier.
type node struct {
	stored *storedSpan
	// Interval is the span's repaired times. It may reach outside the parent's.
	Interval
	// critical is empty, or lies within both Interval and the parent's critical
	// interval. The critical intervals of siblings under a parent do not overlap.
	critical   Interval
	parent     int32 // An index into Tree.nodes, or none for a root.
	subtreeEnd int32
	depth      int32 // 0 for a root.
}

// none stands in place of an index where there is no such span.
const none = -1

// Len returns the number of spans.
func (t *Tree) Len() int { return len(t.nodes) }

// Span returns the span with the given [Span.Index].
func (t *Tree) Span(index int) Span { return Span{t, int32(index)} }

// Spans yields every span, in order.
func (t *Tree) Spans() iter.Seq[Span] { return t.spansInRange(0, int32(len(t.nodes))) }

// Roots yields the spans that have no parent in the tree.
func (t *Tree) Roots() iter.Seq[Span] { return t.siblingsInRange(0, int32(len(t.nodes))) }

// Traces returns the traces by first start. The caller must not change the slice.
func (t *Tree) Traces() []Trace { return t.traces }

// Interval returns the time from the first start to the last end.
func (t *Tree) Interval() Interval { return boundsOf(t.nodes) }

// spansInRange yields every span whose index is at least from, and below to.
func (t *Tree) spansInRange(from, to int32) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := from; i < to; i++ {
			if !yield(Span{t, i}) {
				return
			}
		}
	}
}

// siblingsInRange yields the span at index from, and its later siblings whose
// index is below to. All roots count as siblings.
func (t *Tree) siblingsInRange(from, to int32) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := from; i < to; i = t.nodes[i].subtreeEnd {
			if !yield(Span{t, i}) {
				return
			}
		}
	}
}

// boundsOf returns the time from the nodes' first start to their last end.
func boundsOf(nodes []node) Interval {
	if len(nodes) == 0 {
		return Interval{}
	}
	bounds := nodes[0].Interval
	for i := range nodes {
		bounds.Start = min(bounds.Start, nodes[i].Start)
		bounds.End = max(bounds.End, nodes[i].End)
	}
	return bounds
}

// A Trace is the spans that share a trace id. It has at least one root.
type Trace struct {
	tree     *Tree
	id       pcommon.TraceID
	from, to int32 // The trace's nodes are tree.nodes[from:to].
}

// ID returns the trace id.
func (t Trace) ID() pcommon.TraceID { return t.id }

// Len returns the number of spans.
func (t Trace) Len() int { return int(t.to - t.from) }

// Spans yields the spans, in the tree's order.
func (t Trace) Spans() iter.Seq[Span] { return t.tree.spansInRange(t.from, t.to) }

// Roots yields the spans that have no parent in the tree, by start.
func (t Trace) Roots() iter.Seq[Span] { return t.tree.siblingsInRange(t.from, t.to) }

// Root returns the root that starts first.
func (t Trace) Root() Span { return Span{t.tree, t.from} }

// Interval returns the time from the first start to the last end. It looks at
// every span of the trace.
func (t Trace) Interval() Interval { return boundsOf(t.tree.nodes[t.from:t.to]) }
