package pdatamap

import (
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// copyOrdinary returns a copy of td without the spans that the mapper took. taken
// is what [markerReader.read] returned, or nil for none.
func copyOrdinary(td ptrace.Traces, taken []bool) ptrace.Traces {
	copied := ptrace.NewTraces()
	place := 0
	for _, rs := range td.ResourceSpans().All() {
		scopes := ptrace.NewScopeSpansSlice()
		for _, ss := range rs.ScopeSpans().All() {
			spans := ptrace.NewSpanSlice()
			for _, span := range ss.Spans().All() {
				if taken == nil || !taken[place] {
					span.CopyTo(spans.AppendEmpty())
				}
				place++
			}
			// A scope that came without spans may bring the schema of another span's events.
			if spans.Len() > 0 || ss.Spans().Len() == 0 {
				scope := scopes.AppendEmpty()
				ss.Scope().CopyTo(scope.Scope())
				scope.SetSchemaUrl(ss.SchemaUrl())
				spans.MoveAndAppendTo(scope.Spans())
			}
		}
		if scopes.Len() > 0 {
			resource := copied.ResourceSpans().AppendEmpty()
			rs.Resource().CopyTo(resource.Resource())
			resource.SetSchemaUrl(rs.SchemaUrl())
			scopes.MoveAndAppendTo(resource.ScopeSpans())
		}
	}
	return copied
}

// A passFunc returns the events of an ordinary span, or nil.
type passFunc func(trace.TraceID, trace.SpanID) *mapper.Encoded

// addEvents gives the spans of td their events, and adds the scopes with the events' schemas.
func addEvents(td ptrace.Traces, pass passFunc) {
	for _, rs := range td.ResourceSpans().All() {
		addEventsInResource(rs, pass)
	}
}

// addEventsInResource has pdata decode all events at once, in a request that has a
// bare span for each span that gains some, and then the scopes.
func addEventsInResource(rs ptrace.ResourceSpans, pass passFunc) {
	var gainers []ptrace.Span
	var request wire.Gatherer
	for _, ss := range rs.ScopeSpans().All() {
		for _, span := range ss.Spans().All() {
			events := pass(trace.TraceID(span.TraceID()), trace.SpanID(span.SpanID()))
			if events != nil {
				gainers = append(gainers, span)
				bare := mapper.Span{Encoded: *events}
				bare.AddTo(&request)
			}
		}
	}
	if len(gainers) == 0 {
		return
	}
	for i, ss := range Take(&request).ResourceSpans().At(0).ScopeSpans().All() {
		if i > 0 {
			ss.MoveTo(rs.ScopeSpans().AppendEmpty())
			continue
		}
		for j, bare := range ss.Spans().All() {
			bare.Events().MoveAndAppendTo(gainers[j].Events())
			bare.Links().MoveAndAppendTo(gainers[j].Links())
		}
	}
}
