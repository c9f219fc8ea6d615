package markerspan

import (
	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// An Encoder writes markers as marker spans, for a mapper elsewhere to map. The
// zero value is ready. It is not safe for concurrent use.
//
// A marker without a trace gets a trace id that only routes it. The id comes
// from its process and thread or, if it is asynchronous and has a key, from its
// process, name and key. So markers that may pair or nest have the same one.
type Encoder struct {
	origins *mapper.Origins
	// encoded counts the markers so far.
	encoded int64

	// These keep their memory from one marker to the next.
	span       mapper.Span
	attributes []attribute.KeyValue
}

// Encode returns the span of a marker, valid until the next call. Its id is the
// marker's ID or, without one, derives from the markers so far.
func (e *Encoder) Encode(m *marker.Marker) *mapper.Span {
	if e.origins == nil || e.origins.Size() > mapper.MaxCacheSize {
		e.origins = mapper.NewOrigins()
	}
	e.encoded++
	resource := e.origins.ResourceOf(m.Process)
	route := routeOf(m, resource)
	start, end := timesOf(m)

	traceID, spanID := m.Trace, m.ID
	if !traceID.IsValid() {
		traceID = routingID(route)
	}
	if !spanID.IsValid() {
		spanID = route.WithText(m.Name).WithInt(start).WithInt(e.encoded).SpanID()
	}
	b := wire.AppendIDs(e.span.Fields[:0], traceID, spanID, m.Parent)
	b = wire.AppendTimes(b, start, end)
	b = mapper.AppendSpanHead(b, m.Name, tracepb.Span_SPAN_KIND_INTERNAL)
	e.attributes = appendAttributes(e.attributes[:0], m)
	b = wire.AppendAttributes(b, wire.SpanAttribute, portable(e.attributes[:0], e.attributes), wire.NoLimits)
	for _, link := range m.Links {
		if !link.Trace.IsValid() {
			link.Trace = routingID(route)
		}
		b = wire.AppendLinkByID(b, link.Trace, link.ID, portable(nil, link.Attributes))
	}

	e.span.Origin = wire.Origin{Resource: resource.Encoded, Scope: e.origins.ScopeOf(m.Schema).Encoded}
	e.span.ID = spanID
	e.span.Fields = b
	e.span.Markers = append(e.span.Markers[:0], e.encoded)
	return &e.span
}

func portable(dst, attrs []attribute.KeyValue) []attribute.KeyValue {
	return fields.LastOfEachKey(fields.AppendPortable(dst, attrs))
}

func routeOf(m *marker.Marker, resource *mapper.Resource) mapper.Digest {
	isHalf := m.Phase == marker.Start || m.Phase == marker.End
	if isHalf && m.Async && m.Key != "" {
		return resource.Digest.WithText(m.Name).WithText(m.Key)
	}
	return resource.Digest.WithInt(m.Thread.ID)
}

func timesOf(m *marker.Marker) (start, end int64) {
	switch m.Phase {
	case marker.Instant, marker.Start:
		return m.Start, m.Start
	case marker.End:
		return m.End, m.End
	default:
		return m.Start, max(m.Start, m.End)
	}
}

// appendAttributes puts the fields first, so that none can replace an attribute
// that says what the marker is.
func appendAttributes(dst []attribute.KeyValue, m *marker.Marker) []attribute.KeyValue {
	dst = append(dst, m.Fields...)
	dst = append(dst, attribute.String(marker.KeyPhase, m.Phase.String()))
	dst = fields.AppendText(dst, marker.KeyPair, m.Key)
	if m.Async != (m.Key != "") {
		dst = append(dst, attribute.Bool(marker.KeyAsync, m.Async))
	}
	if m.Trace.IsValid() && !m.Parent.IsValid() {
		dst = append(dst, attribute.Bool(marker.KeyRoot, true))
	}
	description := fields.Describe(m)
	return description.Append(dst, nil)
}
