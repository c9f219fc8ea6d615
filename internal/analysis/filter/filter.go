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
)

// A Filter keeps the traces that meet all its conditions. The zero value keeps
// every trace.
type Filter struct {
	// IDs and Services are met by any one of their elements.
	IDs      []ID
	Services []string
	// Since and Until bound a stretch of time that a trace must touch.
	Since, Until Time
	MinDuration  time.Duration
	Errors       bool
	// Slowest, if positive, keeps that many of the traces that are left.
	Slowest int
}

// NeedsTree reports whether the filter has conditions that [Filter.Batch]
// cannot decide.
func (f *Filter) NeedsTree() bool {
	return len(f.Services) > 0 || f.Since.set || f.Until.set || f.MinDuration > 0 || f.Errors || f.Slowest > 0
}

// Batch removes from td the spans whose trace id is not wanted.
func (f *Filter) Batch(td ptrace.Traces) {
	if len(f.IDs) == 0 {
		return
	}
	td.ResourceSpans().RemoveIf(func(rs ptrace.ResourceSpans) bool {
		rs.ScopeSpans().RemoveIf(func(ss ptrace.ScopeSpans) bool {
			ss.Spans().RemoveIf(func(s ptrace.Span) bool { return !f.wantsID(s.TraceID()) })
			return ss.Spans().Len() == 0 && !otlpdata.HasSchema(ss)
		})
		return rs.ScopeSpans().Len() == 0
	})
}

func (f *Filter) wantsID(id [16]byte) bool {
	return len(f.IDs) == 0 || slices.ContainsFunc(f.IDs, func(want ID) bool { return want.matches(id) })
}

// Traces returns the traces of the tree that the filter keeps, in its order.
func (f *Filter) Traces(tree *spantree.Tree) []spantree.Trace {
	whole := tree.Interval()
	var kept []spantree.Trace
	for _, t := range tree.Traces() {
		during := t.Interval()
		if f.wantsID(t.ID()) && during.Duration() >= f.MinDuration &&
			(!f.Since.set || during.End >= f.Since.within(whole)) &&
			(!f.Until.set || during.Start <= f.Until.within(whole)) && f.wantsSpans(t) {
			kept = append(kept, t)
		}
	}
	if f.Slowest > 0 && len(kept) > f.Slowest {
		kept = spantree.BySlowness(kept)[:f.Slowest]
		spantree.ByStart(kept)
	}
	return kept
}

func (f *Filter) wantsSpans(t spantree.Trace) bool {
	service, failed := len(f.Services) == 0, !f.Errors
	for s := range t.Spans() {
		service = service || slices.Contains(f.Services, s.Service())
		failed = failed || s.Status() == ptrace.StatusCodeError
		if service && failed {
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
