package record

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// AppendOwnAttribute appends an attribute to a marker whose type [Type.HasAttributes]. The
// attributes follow the type's fields, to the end of the record, encoded as those of an OTLP Span.
func AppendOwnAttribute(m Marker, kv *attribute.KeyValue, limits wire.ValueLimits) Marker {
	return wire.AppendAttribute(m, wire.SpanAttribute, kv, limits)
}

// ownAttributes appends the attributes that the rest of a record holds.
func (r *reader) ownAttributes(dst []attribute.KeyValue) []attribute.KeyValue {
	decoded, err := wire.DecodeSpan(r.rest)
	r.rest = nil
	if err != nil {
		r.short = true
		return dst
	}
	return append(dst, decoded.Attributes...)
}
