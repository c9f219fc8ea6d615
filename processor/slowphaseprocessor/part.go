package slowphaseprocessor

import (
	"bytes"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// In OTLP protobuf a request lists its resources in field 1. A resource lists
// its scopes, and a scope its spans, in field 2.
const (
	fieldResource wire.Tag = 1<<3 | 2
	fieldItem     wire.Tag = 2<<3 | 2
)

// Estimates of the memory around the encoded bytes.
const (
	traceOverhead  = 320
	partOverhead   = 80
	originOverhead = 96
)

// chunkBytes bounds a part, and about half of a batch that is sent on. That keeps
// a large trace within the 4 MiB that gRPC servers take by default.
const chunkBytes = 1 << 20

// A resource is one of a request, encoded without its spans. It is kept once,
// however many traces share it.
type resource struct {
	head []byte
	// schemas are the scopes that events need, whether or not they have spans.
	schemas []*scope
	// size includes the scopes.
	size int64
	// parts counts those that are held. The processor's mutex guards it.
	parts int
}

type scope struct {
	resource *resource
	head     []byte
}

// A part is encoded spans of one trace and one scope of a request.
type part struct {
	trace   pcommon.TraceID
	scope   *scope
	encoded []byte
	spans   int
	hasRoot bool
}

func (p *part) size() int64 { return int64(cap(p.encoded)) + partOverhead }

// cut copies the spans of td to parts, and returns the most memory that holding
// them can take.
func cut(td ptrace.Traces) (parts []*part, size int64) {
	request, _ := (&ptrace.ProtoMarshaler{}).MarshalTraces(td) // It has no way to fail.
	_, resources := items(request, fieldResource)
	for i, rs := range td.ResourceSpans().All() {
		head, scopes := items(resources[i].Content, fieldItem)
		r := &resource{head: head, size: int64(cap(head)) + originOverhead}
		for j, ss := range rs.ScopeSpans().All() {
			head, spans := items(scopes[j].Content, fieldItem)
			s := &scope{r, head}
			r.size += int64(cap(head)) + originOverhead
			if otlpdata.HasSchema(ss) {
				r.schemas = append(r.schemas, s)
			}
			parts = s.appendParts(parts, ss.Spans(), spans)
		}
		size += r.size
	}
	for _, p := range parts {
		size += p.size() + traceOverhead
	}
	return parts, size
}

// items returns a copy of a message without the fields of one tag, and those fields.
func items(message []byte, tag wire.Tag) (head []byte, list []wire.Field) {
	for f := range wire.Fields(message) {
		if f.Tag == tag {
			list = append(list, f)
		} else {
			head = append(head, f.Whole...)
		}
	}
	return head, list
}

func (s *scope) appendParts(parts []*part, spans ptrace.SpanSlice, encoded []wire.Field) []*part {
	type growing struct {
		*part
		fields [][]byte
		bytes  int
	}
	var all []*growing
	byTrace := map[pcommon.TraceID]*growing{}
	for i, span := range spans.All() {
		g := byTrace[span.TraceID()]
		if g == nil || g.bytes+len(encoded[i].Whole) > chunkBytes {
			g = &growing{part: &part{trace: span.TraceID(), scope: s}}
			byTrace[g.trace], all = g, append(all, g)
		}
		g.fields, g.bytes = append(g.fields, encoded[i].Whole), g.bytes+len(encoded[i].Whole)
		g.hasRoot = g.hasRoot || span.ParentSpanID().IsEmpty()
	}
	for _, g := range all {
		g.encoded, g.spans = bytes.Join(g.fields, nil), len(g.fields)
		parts = append(parts, g.part)
	}
	return parts
}

// A chunk is the parts that are sent on together.
type chunk []*part

// chunks groups the parts of the traces, in order.
func chunks(traces []*heldTrace) (all []chunk) {
	size := chunkBytes
	var seen map[*resource]bool
	for _, t := range traces {
		for _, p := range t.parts {
			if size >= chunkBytes {
				all, size, seen = append(all, nil), 0, map[*resource]bool{}
			}
			if r := p.scope.resource; !seen[r] {
				seen[r], size = true, size+int(r.size)
			}
			all[len(all)-1], size = append(all[len(all)-1], p), size+len(p.encoded)
		}
	}
	return all
}

func (c chunk) spans() (n int64) {
	for _, p := range c {
		n += int64(p.spans)
	}
	return n
}

// decode returns a new batch of the chunk's spans, with each resource and scope once.
func (c chunk) decode() (ptrace.Traces, error) {
	var resources []*resource
	scopes, content := map[*resource][]*scope{}, map[*scope][]byte{}
	use := func(s *scope) {
		if _, ok := content[s]; !ok {
			scopes[s.resource], content[s] = append(scopes[s.resource], s), bytes.Clone(s.head)
		}
	}
	for _, p := range c {
		if r := p.scope.resource; scopes[r] == nil {
			resources = append(resources, r)
			for _, s := range r.schemas {
				use(s)
			}
		}
		use(p.scope)
		content[p.scope] = append(content[p.scope], p.encoded...)
	}
	var request, message []byte
	for _, r := range resources {
		message = append(message[:0], r.head...)
		for _, s := range scopes[r] {
			message = wire.AppendBytes(message, fieldItem, content[s])
		}
		request = wire.AppendBytes(request, fieldResource, message)
	}
	return (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(request)
}
