package wire

import (
	"encoding/binary"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// Flags returns the flags field of a span or a link.
func Flags(flags trace.TraceFlags, remote bool) uint32 {
	f := uint32(flags) | uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK)
	if remote {
		f |= uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK)
	}
	return f
}

// ListLimits are the SDK's limits on the attributes of an event or a link,
// whose values it never shortens. A negative number sets no limit.
type ListLimits struct {
	Count, Depth int
	// Dropped is how many attributes the list has lost already.
	Dropped int
}

func (l ListLimits) append(b []byte, tag, dropped Tag, attrs []attribute.KeyValue) []byte {
	kept := attrs
	if l.Count >= 0 {
		kept = attrs[:min(len(attrs), l.Count)]
	}
	b = AppendAttributes(b, tag, kept, ValueLimits{Length: -1, Depth: l.Depth})
	return AppendCount(b, dropped, l.Dropped+len(attrs)-len(kept))
}

// AppendEvent appends an event to a span.
func AppendEvent(span []byte, name string, unixNano int64, attrs []attribute.KeyValue, limits ListLimits) []byte {
	b, start := open(span, SpanEvent)
	b = binary.LittleEndian.AppendUint64(append(b, byte(EventTime)), uint64(max(unixNano, 0)))
	b = AppendText(b, EventName, name)
	if len(attrs) > 0 || limits.Dropped > 0 {
		b = limits.append(b, EventAttribute, eventDropped, attrs)
	}
	return finish(b, start)
}

// AppendLink appends a link to a span.
func AppendLink(span []byte, link trace.Link, limits ListLimits) []byte {
	to := link.SpanContext
	traceID, spanID := to.TraceID(), to.SpanID()
	b, start := open(span, SpanLink)
	b = AppendBytes(b, linkTraceID, traceID[:])
	b = AppendBytes(b, linkSpanID, spanID[:])
	if to.TraceState().Len() > 0 {
		b = AppendText(b, linkTraceState, to.TraceState().String())
	}
	b = limits.append(b, linkAttribute, linkDropped, link.Attributes)
	b = binary.LittleEndian.AppendUint32(append(b, byte(linkFlags)), Flags(to.TraceFlags(), to.IsRemote()))
	return finish(b, start)
}

// AppendStatus appends a status to a span. Only an error has a description.
func AppendStatus(span []byte, code codes.Code, description string) []byte {
	b, start := open(span, SpanStatus)
	switch code {
	case codes.Ok:
		b = append(b, byte(StatusCode), byte(tracepb.Status_STATUS_CODE_OK))
	case codes.Error:
		b = AppendText(b, StatusMessage, description)
		b = append(b, byte(StatusCode), byte(tracepb.Status_STATUS_CODE_ERROR))
	case codes.Unset:
	}
	return finish(b, start)
}

// AppendResource appends all of a ResourceSpans but its ScopeSpans.
func AppendResource(b []byte, r *resource.Resource) []byte {
	return Resource{Attributes: r.Attributes(), SchemaURL: r.SchemaURL()}.Append(b)
}

// AppendScope appends all of a ScopeSpans but its spans.
func AppendScope(b []byte, s instrumentation.Scope, depth int) []byte {
	scope := Scope{Name: s.Name, Version: s.Version, SchemaURL: s.SchemaURL, Attributes: s.Attributes.ToSlice()}
	return scope.Append(b, ValueLimits{Length: -1, Depth: depth})
}
