package pdatamap

import (
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/markerspan"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A markerReader gives a mapper the marker spans of one batch.
type markerReader struct {
	origins      *mapper.Origins
	add          func(*mapper.Input)
	addMalformed func()

	decoder markerspan.Decoder
	// head has the resource and the scope that are being read, once a marker has needed them.
	head markerspan.Head
}

// read returns, for each span of td in order, whether the mapper took it.
func (r *markerReader) read(td ptrace.Traces) (taken []bool) {
	taken = make([]bool, 0, td.SpanCount())
	for _, rs := range td.ResourceSpans().All() {
		r.head.Resource = nil
		for _, ss := range rs.ScopeSpans().All() {
			r.head.Scope = nil
			for _, span := range ss.Spans().All() {
				taken = append(taken, r.readSpan(rs, ss, span))
			}
		}
	}
	return taken
}

func (r *markerReader) readSpan(rs ptrace.ResourceSpans, ss ptrace.ScopeSpans, span ptrace.Span) (taken bool) {
	text, claimsToBeMarker := span.Attributes().Get(marker.KeyPhase)
	if !claimsToBeMarker {
		return false
	}
	phase, isSound := markerspan.PhaseOf(text.Str(), uint64(span.StartTimestamp()), uint64(span.EndTimestamp()))
	var extras *mapper.Extras
	if isSound {
		extras, isSound = extrasOf(span)
	}
	if !isSound || !r.findOrigin(rs, ss) {
		r.addMalformed()
		return false
	}
	in := r.decode(span, phase)
	in.Extras = extras
	r.add(in)
	return true
}

// findOrigin reports false if an attribute nests too deep to be decoded again.
func (r *markerReader) findOrigin(rs ptrace.ResourceSpans, ss ptrace.ScopeSpans) bool {
	var err error
	if r.head.Resource == nil {
		r.head.Resource, err = r.origins.DecodeResource(otlpdata.EncodeResource(rs))
	}
	if r.head.Scope == nil && err == nil {
		r.head.Scope, err = r.origins.DecodeScope(otlpdata.EncodeScope(ss))
	}
	return err == nil
}

func (r *markerReader) decode(span ptrace.Span, phase marker.Phase) *mapper.Input {
	h := &r.head
	h.Name, h.Phase = span.Name(), phase
	h.Start, h.End = int64(span.StartTimestamp()), int64(span.EndTimestamp())
	h.Trace, h.ID = trace.TraceID(span.TraceID()), trace.SpanID(span.SpanID())
	h.Parent = trace.SpanID(span.ParentSpanID())
	r.decoder.Begin(h)
	for key, v := range span.Attributes().All() {
		if key != marker.KeyPhase {
			*r.decoder.Next() = attrconv.Value(v)
			r.decoder.Attribute(key)
		}
	}
	in := r.decoder.End()
	in.Kind = tracepb.Span_SpanKind(span.Kind())
	in.Status = tracepb.Status_StatusCode(span.Status().Code())
	in.StatusMessage = span.Status().Message()
	for _, link := range span.Links().All() {
		if leadsToMarker(link) {
			attrs := attrconv.Append(nil, link.Attributes())
			in.Links = append(in.Links, marker.Link{ID: trace.SpanID(link.SpanID()), Attributes: attrs})
		}
	}
	return in
}

// leadsToMarker reports whether a link has to wait for the trace that the mapper chooses.
func leadsToMarker(link ptrace.SpanLink) bool {
	return markerspan.OnlyRoutes(trace.TraceID(link.TraceID()))
}

// extrasOf returns nil if the span has none. It reports false if an attribute nests
// too deep to be decoded again.
func extrasOf(span ptrace.Span) (*mapper.Extras, bool) {
	dropped := span.DroppedAttributesCount() | span.DroppedEventsCount() | span.DroppedLinksCount()
	if span.Events().Len() == 0 && span.Links().Len() == 0 && dropped == 0 && span.TraceState().AsRaw() == "" {
		return nil, true
	}
	extras := &mapper.Extras{
		TraceState:        span.TraceState().AsRaw(),
		DroppedAttributes: int(span.DroppedAttributesCount()),
		DroppedEvents:     int(span.DroppedEventsCount()),
		DroppedLinks:      int(span.DroppedLinksCount()),
	}
	message := otlpdata.EncodeSpan(func(alone ptrace.Span) {
		span.Events().CopyTo(alone.Events())
		span.Links().CopyTo(alone.Links())
		alone.Links().RemoveIf(leadsToMarker)
	})
	var wanted []byte
	for f := range wire.Fields(message) {
		if f.Tag == wire.SpanEvent || f.Tag == wire.SpanLink {
			wanted = append(wanted, f.Whole...)
		}
	}
	extras.EventsAndLinks = string(wanted)
	const deepest = 2 + wire.MaxDepth // The span, an event or a link, and its attribute.
	return extras, wire.SpanMessage.Depth(wanted, deepest+1) <= deepest
}
