package bytrace

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A resource is one resource of a request. It is kept once, however many traces share it.
type resource struct {
	// header is the ResourceSpans message without its scopes.
	header []byte
	// schemas are the scopes that stand for marker types, whether or not they have spans.
	schemas []*scope
	// size is the memory of the resource and its scopes.
	size      int64
	heldParts int
}

// A scope is one scope of a resource.
type scope struct {
	resource *resource
	// header is the ScopeSpans message without its spans.
	header []byte
}

// A source is one scope of a request that is being split, with its spans in both forms.
type source struct {
	scope *scope
	data  ptrace.ScopeSpans
	spans []wire.Field
}

// encode returns the scopes of td in order, and the memory of all resources and scopes.
func encode(td ptrace.Traces) (sources []source, size int64) {
	for _, rs := range Encode(td) {
		r := &resource{header: rs.Header, size: int64(cap(rs.Header)) + headerOverhead}
		for _, ss := range rs.Scopes {
			s := &scope{resource: r, header: ss.Header}
			r.size += int64(cap(ss.Header)) + headerOverhead
			if otlpdata.HasSchema(ss.Data) {
				r.schemas = append(r.schemas, s)
			}
			sources = append(sources, source{scope: s, data: ss.Data, spans: ss.Spans})
		}
		size += r.size
	}
	return sources, size
}

// separate returns a copy of a message without the fields of one tag, and those fields.
func separate(message []byte, tag wire.Tag) (header []byte, items []wire.Field) {
	for f := range wire.Fields(message) {
		switch f.Tag {
		case tag:
			items = append(items, f)
		case wire.GroupOldItem:
			// pdata can carry this retired list of scopes, but shows it to no component.
			// In a header, its spans would be repeated for every trace.
		default:
			header = append(header, f.Whole...)
		}
	}
	return header, items
}
