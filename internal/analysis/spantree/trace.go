package spantree

import (
	"encoding/hex"
	"iter"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A Trace is the spans that share a trace id. It has at least one root.
type Trace struct {
	tree     *Tree
	id       pcommon.TraceID
	from, to int32 // The trace's nodes are tree.nodes[from:to].
	root     int32 // An index into tree.nodes.
}

// ID returns the trace id.
func (t Trace) ID() pcommon.TraceID { return t.id }

// Len returns the number of spans.
func (t Trace) Len() int { return int(t.to - t.from) }

// Spans yields the spans, in the tree's order.
func (t Trace) Spans() iter.Seq[Span] { return t.tree.spansInRange(t.from, t.to) }

// Roots yields the spans that have no parent in the tree, by start.
func (t Trace) Roots() iter.Seq[Span] { return t.tree.siblingsInRange(t.from, t.to) }

// Root returns the first root that is not [Span.Detached].
func (t Trace) Root() Span { return Span{t.tree, t.root} }

// Interval returns the time from the first start to the last end. It looks at
// every span of the trace. A span that [Span.IsPartOfParent] does not make it end later.
func (t Trace) Interval() Interval {
	bounds := t.tree.nodes[t.from].Interval
	for s := range t.Spans() {
		bounds.Start = min(bounds.Start, s.Interval().Start)
		if !s.IsPartOfParent() {
			bounds.End = max(bounds.End, s.Interval().End)
		}
	}
	return bounds
}

// Duration returns the trace's time: how long its root took. Of several roots, it
// is the time in which any ran that is not detached. The critical times of the
// trace's spans add up to it.
func (t Trace) Duration() (sum time.Duration) {
	for root := range t.Roots() {
		sum += root.node().critical.Duration()
	}
	return sum
}

// AfterRoot returns the time from the end of the root to the end of the last span.
// It looks at every span of the trace.
func (t Trace) AfterRoot() Interval {
	var rootEnd int64
	for root := range t.Roots() {
		if !root.Detached() {
			rootEnd = max(rootEnd, root.Interval().End)
		}
	}
	return Interval{rootEnd, t.Interval().End}
}

// Failed reports whether the request as a whole failed: whether a root did that
// is not detached.
func (t Trace) Failed() bool {
	for root := range t.Roots() {
		if !root.Detached() && root.Failed() {
			return true
		}
	}
	return false
}

// HexID spells out a trace id. Unlike the id's String method, it does so for one of zeros too.
func HexID(id pcommon.TraceID) string { return hex.EncodeToString(id[:]) }
