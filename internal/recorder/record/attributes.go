package record

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// AppendOwnAttribute appends an attribute to a marker whose type [Type.HasAttributes]. The
// attributes follow the type's fields, to the end of the record, encoded as those of an OTLP Span.
func AppendOwnAttribute(m Marker, kv *attribute.KeyValue, limits wire.ValueLimits) Marker {
	return wire.AppendAttribute(m, wire.SpanAttribute, kv, limits)
}

// ownAttributes adds the attributes and the links that the rest of a record holds.
func (r *reader) ownAttributes(out *marker.Marker) {
	decoded, err := wire.DecodeSpan(r.rest)
	r.rest = nil
	if err != nil {
		r.short = true
		return
	}
	out.Fields = append(out.Fields, decoded.Attributes...)
	for _, link := range decoded.Extras().Links {
		to := link.SpanContext
		out.Links = append(out.Links, marker.Link{Trace: to.TraceID(), ID: to.SpanID(), Attributes: link.Attributes})
	}
}
