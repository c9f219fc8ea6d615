// Package filter chooses traces. It keeps or drops a trace whole, so that self
// times and critical paths stay true.
package filter

import (
	"iter"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Filter keeps the traces that meet all its conditions. The zero value keeps
// every trace.
type Filter struct {
	// IDs and Services are met by any one of their elements.
	IDs      []ID
	Services []string
	// Since and Until bound a stretch of time that a trace must touch.
	Since, Until Time
	// MinDuration and, if positive, MaxDuration bound the time from a trace's first
	// start to its last end.
	MinDuration, MaxDuration time.Duration
	// Some span has to be among Spans, and some span has to meet each of Where.
	Spans  SpanChoice
	Where  []Condition
	Errors bool
	// Slowest, if positive, keeps that many of the traces that are left. With Errors,
	// it takes the requests that failed first.
	Slowest int
}

// NeedsTree reports whether the filter has conditions that [Filter.Batch]
// cannot decide.
func (f *Filter) NeedsTree() bool {
	return len(f.Services) > 0 || f.Since.set || f.Until.set || f.MinDuration > 0 || f.MaxDuration > 0 ||
		len(f.Spans.names) > 0 || len(f.Where) > 0 || f.Errors || f.Slowest > 0
}

// Batch returns b without the spans whose trace id is not wanted.
func (f *Filter) Batch(b otlpdata.Batch) (otlpdata.Batch, error) {
	if len(f.IDs) == 0 {
		return b, nil
	}
	request, err := b.Request()
	if err != nil {
		return b, err
	}
	c := chooser{filter: f}
	kept := wire.RequestMessage.Rewrite(nil, request, c.edit)
	return otlpdata.Encoded(kept, c.spans), nil
}

// A chooser copies the wanted spans of a request, and counts them.
type chooser struct {
	filter *Filter
	spans  int
}

func (c *chooser) edit(dst []byte, member *wire.Member, f wire.Field) ([]byte, bool) {
	switch member.Message {
	case wire.ResourceSpansMessage, wire.ScopeSpansMessage:
		return c.appendGroup(dst, member.Message, f), true
	case wire.SpanMessage:
		if !c.filter.wantsID(wire.OutlineOf(f.Content).Trace) {
			return dst, true
		}
		c.spans++
	}
	return append(dst, f.Whole...), true
}

// appendGroup appends a ResourceSpans or a ScopeSpans, unless nothing is left in
// it. A scope with a schema stays, since events in other scopes may need it.
func (c *chooser) appendGroup(dst []byte, m *wire.Message, group wire.Field) []byte {
	before := len(dst)
	dst, start := wire.Open(dst, group.Tag)
	dst = m.Rewrite(dst, group.Content, c.edit)
	keep := wire.Has(dst[start:], wire.GroupItem)
	if !keep && m == wire.ScopeSpansMessage {
		_, keep = wire.ScopeValue(dst[start:], marker.KeySchema)
	}
	if !keep {
		return dst[:before]
	}
	return wire.Close(dst, start)
}

func (f *Filter) wantsID(id [16]byte) bool {
	return len(f.IDs) == 0 || slices.ContainsFunc(f.IDs, func(want ID) bool { return want.matches(id) })
}

// Traces returns the traces of the tree that the filter keeps, in its order.
func (f *Filter) Traces(tree *spantree.Tree) []spantree.Trace {
	whole := tree.Interval()
	var kept []spantree.Trace
	for _, t := range tree.Traces() {
		if f.wantsID(t.ID()) && f.wantsTimes(t.Interval(), whole) && f.wantsSpans(t) {
			kept = append(kept, t)
		}
	}
	if f.Slowest > 0 && len(kept) > f.Slowest {
		kept = spantree.BySlowness(kept)
		if f.Errors {
			spantree.FailedFirst(kept)
		}
		kept = kept[:f.Slowest]
		spantree.ByStart(kept)
	}
	return kept
}

func (f *Filter) wantsTimes(during, whole spantree.Interval) bool {
	return during.Duration() >= f.MinDuration &&
		(f.MaxDuration == 0 || during.Duration() <= f.MaxDuration) &&
		(!f.Since.set || during.End >= f.Since.within(whole)) &&
		(!f.Until.set || during.Start <= f.Until.within(whole))
}

func (f *Filter) wantsSpans(t spantree.Trace) bool {
	for _, condition := range f.Where {
		if !anySpan(t, condition.metBy) {
			return false
		}
	}
	inService := func(s spantree.Span) bool { return slices.Contains(f.Services, s.Service()) }
	failed := func(s spantree.Span) bool { return s.Status() == ptrace.StatusCodeError }
	return anySpan(t, f.Spans.Has) &&
		(len(f.Services) == 0 || anySpan(t, inService)) &&
		(!f.Errors || anySpan(t, failed))
}

func anySpan(t spantree.Trace, meets func(spantree.Span) bool) bool {
	for s := range t.Spans() {
		if meets(s) {
			return true
		}
	}
	return false
}

// Batches yields the spans of the traces that [Filter.Traces] kept.
func Batches(traces []spantree.Trace) iter.Seq[ptrace.Traces] {
	const batchSpans = 1024
	return spantree.Batches(func(yield func(spantree.Span) bool) {
		for _, t := range traces {
			for s := range t.Spans() {
				if !yield(s) {
					return
				}
			}
		}
	}, batchSpans)
}
