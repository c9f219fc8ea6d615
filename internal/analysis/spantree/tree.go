package spantree

import (
	"iter"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A Tree is a forest of spans that never changes. It is safe for concurrent use.
//
// Its spans are numbered from zero in the order of a waterfall: traces by their
// first start, each span before its descendants, and siblings by start.
type Tree struct {
	nodes  []node  // One for each span, in the tree's order.
	traces []Trace // In order. Their ranges of nodes adjoin, and cover all nodes.

	// interrupted has, by index, the critical segments of the nodes that are so marked.
	interrupted map[int32][]Interval
	// waited has, by index, the self segments of each wait that held up its parent.
	waited map[int32][]Interval
	// shifts has what was done to the clocks of each trace that needed correcting.
	shifts map[pcommon.TraceID][]Shift
	// moved has what [Tree.Aligned] added to the times of each trace. It is nil in other trees.
	moved map[pcommon.TraceID]int64
	// hostsMatter says that some trace looks skewed, or has spans that share an id.
	hostsMatter bool
	// hasInsides says that some attribute has the key of a wait or a sample.
	hasInsides bool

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
	// Interval is the span's repaired and corrected times. It may reach outside the parent's.
	Interval
	// critical is empty, or lies within both Interval and the parent's critical
	// interval. The critical intervals of two siblings overlap only if just one of
	// them outlives the parent. The time that they share is then the other's. That of
	// a wait may overlap any other, since only its self time counts.
	critical   Interval
	parent     int32 // An index into Tree.nodes, or none for a root.
	subtreeEnd int32
	depth      int32 // 0 for a root.
	role       role

	// These three are independent.
	detached    bool // See [Span.Detached].
	shifted     bool // Interval is corrected for the clock of the span's host.
	interrupted bool // Part of critical belongs to other spans; see Tree.interrupted.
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

// HasKey reports whether any attribute, of a span or of anything else, has the key.
func (t *Tree) HasKey(key string) bool { return t.keys != nil && slices.Contains(t.keys.names, key) }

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
