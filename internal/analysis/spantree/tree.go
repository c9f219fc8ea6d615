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
	nodes     []node
	traces    []Trace
	traceIDs  []pcommon.TraceID
	names     []string
	keys      *keyTable
	resources []*Resource
	scopes    []*Scope
	types     map[string]*Scope
}

type node struct {
	record *record
	Interval
	critical Interval
	parent   int32
	after    int32 // The first node that is not a descendant.
	depth    int32
}

// Len returns the number of spans.
func (t *Tree) Len() int { return len(t.nodes) }

// Span returns the span with the given [Span.Index].
func (t *Tree) Span(index int) Span { return Span{t, int32(index)} }

// Spans yields every span, in order.
func (t *Tree) Spans() iter.Seq[Span] { return t.between(0, int32(len(t.nodes))) }

// Roots yields the spans that have no parent in the tree.
func (t *Tree) Roots() iter.Seq[Span] { return t.siblings(0, int32(len(t.nodes))) }

// Traces returns the traces by first start. The caller must not change the slice.
func (t *Tree) Traces() []Trace { return t.traces }

// Interval returns the time from the first start to the last end.
func (t *Tree) Interval() Interval { return cover(t.nodes) }

func (t *Tree) between(from, to int32) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := from; i < to; i++ {
			if !yield(Span{t, i}) {
				return
			}
		}
	}
}

func (t *Tree) siblings(from, to int32) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for i := from; i < to; i = t.nodes[i].after {
			if !yield(Span{t, i}) {
				return
			}
		}
	}
}

func cover(nodes []node) Interval {
	if len(nodes) == 0 {
		return Interval{}
	}
	all := nodes[0].Interval
	for i := range nodes {
		all = Interval{min(all.Start, nodes[i].Start), max(all.End, nodes[i].End)}
	}
	return all
}

// A Trace is the spans that share a trace id. It has at least one root.
type Trace struct {
	tree     *Tree
	id       pcommon.TraceID
	from, to int32
}

// ID returns the trace id.
func (t Trace) ID() pcommon.TraceID { return t.id }

// Len returns the number of spans.
func (t Trace) Len() int { return int(t.to - t.from) }

// Spans yields the spans, in the tree's order.
func (t Trace) Spans() iter.Seq[Span] { return t.tree.between(t.from, t.to) }

// Roots yields the spans that have no parent in the tree, by start.
func (t Trace) Roots() iter.Seq[Span] { return t.tree.siblings(t.from, t.to) }

// Root returns the root that starts first.
func (t Trace) Root() Span { return Span{t.tree, t.from} }

// Interval returns the time from the first start to the last end. It looks at
// every span of the trace.
func (t Trace) Interval() Interval { return cover(t.tree.nodes[t.from:t.to]) }
