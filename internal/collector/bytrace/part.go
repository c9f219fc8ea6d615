// Package bytrace splits an OTLP request by trace, for the components that hold
// spans until their trace is whole.
//
// The pieces stay encoded as protobuf. That takes a fraction of the memory of
// pdata, and is nothing for the garbage collector to scan.
//
// [Split] cuts a request into parts that share its resources and scopes. [Batches]
// joins parts again, from any requests. [Requests] does both at once, for a holder
// that wants each trace's spans to stand alone.
package bytrace

import (
	"bytes"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// BatchBytes bounds a part, and about half of a [Batch]. That keeps a large
// trace within the 4 MiB that gRPC servers take by default.
const BatchBytes = 1 << 20

// Estimates of the memory around the encoded bytes.
const (
	partOverhead   = 80
	headerOverhead = 96
)

// A Part is encoded spans of one trace and one scope of a request.
type Part struct {
	Trace pcommon.TraceID
	// Spans is the number of spans, and HasRoot says that one of them has no parent.
	Spans   int
	HasRoot bool

	scope *scope
	// encoded is the spans as fields of a ScopeSpans message.
	encoded []byte
}

// Size returns the memory of the part, without the resource that it shares.
func (p *Part) Size() int64 { return int64(cap(p.encoded)) + partOverhead }

// Hold notes that the part is kept. It returns the memory that this adds: the
// part's own, and its resource's if no other held part shares that resource.
//
// The calls of Hold and Release for the parts of one request must not be concurrent.
func (p *Part) Hold() int64 {
	r := p.scope.resource
	r.heldParts++
	if r.heldParts == 1 {
		return p.Size() + r.size
	}
	return p.Size()
}

// Release undoes [Part.Hold], and returns the memory that this frees.
func (p *Part) Release() int64 {
	r := p.scope.resource
	r.heldParts--
	if r.heldParts == 0 {
		return p.Size() + r.size
	}
	return p.Size()
}

// Split copies the spans of td to parts. It also returns the most memory that
// holding all of them can take.
func Split(td ptrace.Traces) (parts []*Part, size int64) {
	sources, size := encode(td)
	for _, s := range sources {
		parts = s.appendParts(parts)
	}
	for _, p := range parts {
		size += p.Size()
	}
	return parts, size
}

// A draft is a part whose spans are still being gathered.
type draft struct {
	part  *Part
	spans [][]byte
	bytes int
}

// appendParts appends the parts of one scope, in the order of their first spans.
func (s source) appendParts(parts []*Part) []*Part {
	var drafts []*draft
	latest := map[pcommon.TraceID]*draft{}
	for i, span := range s.data.Spans().All() {
		encoded := s.spans[i].Whole
		d := latest[span.TraceID()]
		if d == nil || d.bytes+len(encoded) > BatchBytes {
			d = &draft{part: &Part{Trace: span.TraceID(), scope: s.scope}}
			latest[span.TraceID()] = d
			drafts = append(drafts, d)
		}
		d.spans = append(d.spans, encoded)
		d.bytes += len(encoded)
		if span.ParentSpanID().IsEmpty() {
			d.part.HasRoot = true
		}
	}
	for _, d := range drafts {
		d.part.encoded = bytes.Join(d.spans, nil)
		d.part.Spans = len(d.spans)
		parts = append(parts, d.part)
	}
	return parts
}
