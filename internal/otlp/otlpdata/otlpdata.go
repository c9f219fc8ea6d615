// Package otlpdata looks into batches of spans in the Collector's pdata.
package otlpdata

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// Spans yields the spans of a batch, in order.
func Spans(td ptrace.Traces) iter.Seq[ptrace.Span] {
	return func(yield func(ptrace.Span) bool) {
		for _, rs := range td.ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				for _, s := range ss.Spans().All() {
					if !yield(s) {
						return
					}
				}
			}
		}
	}
}

// HasMarkers reports whether any span of td has the attribute marker.phase.
func HasMarkers(td ptrace.Traces) bool {
	for s := range Spans(td) {
		if _, ok := s.Attributes().Get(marker.KeyPhase); ok {
			return true
		}
	}
	return false
}

// HasSchema reports whether a scope stands for a marker type. Events of that
// type need it in their batch, even if it has no spans.
func HasSchema(ss ptrace.ScopeSpans) bool {
	_, ok := ss.Scope().Attributes().Get(marker.KeySchema)
	return ok
}
