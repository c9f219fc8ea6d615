package wire

import (
	"encoding/binary"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// MaxDepth is how many protobuf messages a Collector decodes in one attribute,
// from its KeyValue down. No setting changes it.
const MaxDepth = 100

// A Resource is all of a ResourceSpans but its ScopeSpans.
type Resource struct {
	Attributes []attribute.KeyValue
	SchemaURL  string
}

// Append appends the resource's fields of a ResourceSpans.
func (r Resource) Append(b []byte) []byte {
	b, start := open(b, GroupOwner)
	b = AppendAttributes(b, ResourceAttribute, r.Attributes, NoLimits)
	return AppendText(finish(b, start), GroupSchemaURL, r.SchemaURL)
}

// A Scope is all of a ScopeSpans but its spans.
type Scope struct {
	Name, Version, SchemaURL string
	Attributes               []attribute.KeyValue
	DroppedAttributes        int
}

// Append appends the scope's fields of a ScopeSpans.
func (s Scope) Append(b []byte, limits ValueLimits) []byte {
	b, start := open(b, GroupOwner)
	b = AppendText(b, scopeName, s.Name)
	b = AppendText(b, scopeVersion, s.Version)
	b = AppendAttributes(b, scopeAttribute, s.Attributes, limits)
	b = AppendCount(b, scopeDropped, s.DroppedAttributes)
	return AppendText(finish(b, start), GroupSchemaURL, s.SchemaURL)
}

// AppendIDs appends the ids of a span. A root has no parent.
func AppendIDs(span []byte, traceID trace.TraceID, spanID, parent trace.SpanID) []byte {
	span = append(append(span, byte(SpanTraceID), byte(len(traceID))), traceID[:]...)
	span = append(append(span, byte(SpanID), byte(len(spanID))), spanID[:]...)
	if parent == (trace.SpanID{}) {
		return span
	}
	return append(append(span, byte(SpanParent), byte(len(parent))), parent[:]...)
}

// AppendTimes appends the times of a span, in Unix nanoseconds.
func AppendTimes(span []byte, start, end int64) []byte {
	span = binary.LittleEndian.AppendUint64(append(span, byte(SpanStart)), uint64(start))
	return binary.LittleEndian.AppendUint64(append(span, byte(SpanEnd)), uint64(end))
}

// AppendKind appends the kind of a span.
func AppendKind(span []byte, kind tracepb.Span_SpanKind) []byte {
	return binary.AppendUvarint(append(span, byte(SpanKind)), uint64(kind))
}

// AppendSpanFlags appends the flags of a span.
func AppendSpanFlags(span []byte, flags uint32) []byte {
	span = binary.AppendUvarint(span, uint64(SpanFlags))
	return binary.LittleEndian.AppendUint32(span, flags)
}

// AppendOTLPStatus appends a status as OTLP has it, where any code may have a message.
func AppendOTLPStatus(span []byte, code tracepb.Status_StatusCode, message string) []byte {
	b, start := open(span, SpanStatus)
	if message != "" {
		b = AppendText(b, StatusMessage, message)
	}
	if code != tracepb.Status_STATUS_CODE_UNSET {
		b = binary.AppendUvarint(append(b, byte(StatusCode)), uint64(code))
	}
	return finish(b, start)
}

// AppendLinkByID appends a link to a span of which only the ids are known.
func AppendLinkByID(span []byte, traceID trace.TraceID, spanID trace.SpanID, attrs []attribute.KeyValue) []byte {
	b, start := open(span, SpanLink)
	b = AppendBytes(b, linkTraceID, traceID[:])
	b = AppendBytes(b, linkSpanID, spanID[:])
	b = AppendAttributes(b, linkAttribute, attrs, NoLimits)
	return finish(b, start)
}
