package otlpdata

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// pdata encodes and decodes only whole requests. These functions do it for a
// part, through a request that has nothing else.

// EncodeResource returns a ResourceSpans without its ScopeSpans.
func EncodeResource(rs ptrace.ResourceSpans) []byte {
	td := ptrace.NewTraces()
	alone := td.ResourceSpans().AppendEmpty()
	rs.Resource().CopyTo(alone.Resource())
	alone.SetSchemaUrl(rs.SchemaUrl())
	return encodePart(td, wire.RequestItem)
}

// EncodeScope returns a ScopeSpans without its spans.
func EncodeScope(ss ptrace.ScopeSpans) []byte {
	td := ptrace.NewTraces()
	alone := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty()
	ss.Scope().CopyTo(alone.Scope())
	alone.SetSchemaUrl(ss.SchemaUrl())
	return encodePart(td, wire.RequestItem, wire.GroupItem)
}

// EncodeSpan returns the Span message that fill makes of an empty span.
func EncodeSpan(fill func(ptrace.Span)) []byte {
	td := ptrace.NewTraces()
	fill(td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty())
	return encodePart(td, wire.RequestItem, wire.GroupItem, wire.GroupItem)
}

// encodePart returns the message of td that a path of fields leads to.
func encodePart(td ptrace.Traces, path ...wire.Tag) []byte {
	message, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td) // It never fails.
	for _, tag := range path {
		message = wire.First(message, tag)
	}
	return message
}
