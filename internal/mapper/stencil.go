package mapper

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

// A function trace has millions of spans that differ only in their ids and
// times. In OTLP protobuf those have a fixed size, so such a span is encoded
// once, by pdata, and each other is a copy with five fields overwritten.

// The numbers of OTLP's fields.
const (
	fieldResourceSpans protowire.Number = 1
	// fieldMember is a ScopeSpans in a ResourceSpans, and a Span in a ScopeSpans.
	fieldMember protowire.Number = 2

	fieldTraceID protowire.Number = 1
	fieldSpanID  protowire.Number = 2
	fieldParent  protowire.Number = 4
	fieldStart   protowire.Number = 7
	fieldEnd     protowire.Number = 8
)

// maxStencils bounds the contents that a press remembers.
const maxStencils = 4096

// A press gathers copies of stencils into requests.
type press struct {
	emit func(request []byte, spans int) error

	// stencils is for one lane. A content that has been seen only once has nil.
	stencils map[*content]*stencil
	lane     *lane

	groups map[scopeOfProcess]*group
	// filled lists the groups that hold spans, of which there are so many, of
	// about so many bytes.
	filled      []*group
	spans, size int
	// Scratch space.
	request, spare []byte
}

// A stencil is an encoded span, with its tag and length.
type stencil struct {
	group *group
	span  []byte
	// ends holds, by number, where in span each field ends.
	ends [fieldEnd + 1]int
}

// A group is the spans of one resource and scope.
type group struct {
	// resource and scope are the other fields of the ResourceSpans and the ScopeSpans.
	resource, scope []byte
	spans           []byte
}

func newPress(emit func([]byte, int) error) *press {
	return &press{emit: emit, stencils: map[*content]*stencil{}, groups: map[scopeOfProcess]*group{}}
}

// stamp writes an interval as a copy, if it is like an earlier one of its lane.
func (e *engine) stamp(r *record, l *lane) bool {
	p := e.out.press
	// Protobuf leaves out a parent or a time that is zero.
	if r.ties != nil || r.parent == nil || r.start <= 0 || r.end == forever {
		return false
	}
	if l != p.lane || len(p.stencils) > maxStencils {
		clear(p.stencils)
		p.lane = l
	}
	s, seen := p.stencils[r.content]
	if s == nil {
		if seen {
			s = e.newStencil(r, l)
		}
		if p.stencils[r.content] = s; s == nil {
			return false
		}
	}
	g := s.group
	if len(g.spans) == 0 {
		p.filled, g.spans, p.spare = append(p.filled, g), p.spare, nil
		p.size += len(g.resource) + len(g.scope)
	}
	g.spans = append(g.spans, s.span...)
	span := g.spans[len(g.spans)-len(s.span):]
	*(*[16]byte)(span[s.ends[fieldTraceID]-16:]) = e.traces[r.trace]
	*(*[8]byte)(span[s.ends[fieldSpanID]-8:]) = r.id()
	*(*[8]byte)(span[s.ends[fieldParent]-8:]) = r.parent.id()
	binary.LittleEndian.PutUint64(span[s.ends[fieldStart]-8:], uint64(r.start))
	binary.LittleEndian.PutUint64(span[s.ends[fieldEnd]-8:], uint64(r.end))

	e.stats.Spans++
	p.spans, p.size = p.spans+1, p.size+len(span)
	if p.size >= maxBatchSize {
		e.sendStamped()
	}
	return true
}

// newStencil encodes an interval as a batch of its own, and takes that apart.
func (e *engine) newStencil(r *record, l *lane) *stencil {
	alone := Batch{pieces: []piece{e.pieceOf(r, l)}}
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(alone.Traces())
	if err != nil {
		return nil
	}
	resourceSpans, _ := cutField(request, fieldResourceSpans)
	scopeSpans, resource := cutField(resourceSpans, fieldMember)
	fields, scope := cutField(scopeSpans, fieldMember)

	key := scopeOfProcess{l.proc, r.content.shape.scope}
	if e.out.press.groups[key] == nil {
		e.out.press.groups[key] = &group{resource: resource, scope: scope}
	}
	s := &stencil{group: e.out.press.groups[key], span: append(appendHead(nil, fieldMember, len(fields)), fields...)}
	for len(fields) > 0 {
		number, _, size := protowire.ConsumeField(fields)
		if fields = fields[size:]; number <= fieldEnd {
			s.ends[number] = len(s.span) - len(fields)
		}
	}
	return s
}

// cutField returns the content of one field of a valid message, and the other fields.
func cutField(message []byte, want protowire.Number) (content, others []byte) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if number == want {
			content, _ = protowire.ConsumeBytes(message[protowire.SizeTag(number):])
		} else {
			others = append(others, message[:size]...)
		}
		message = message[size:]
	}
	return content, others
}

func appendHead(b []byte, number protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, number, protowire.BytesType), uint64(size))
}

// sendStamped emits the copies that have gathered.
func (e *engine) sendStamped() {
	p := e.out.press
	b := p.request[:0]
	for _, g := range p.filled {
		size := len(g.scope) + len(g.spans)
		b = appendHead(b, fieldResourceSpans, len(g.resource)+protowire.SizeTag(fieldMember)+protowire.SizeBytes(size))
		b = appendHead(append(b, g.resource...), fieldMember, size)
		b = append(append(b, g.scope...), g.spans...)
		// The group's memory goes to whichever is filled first for the next request.
		if cap(g.spans) > cap(p.spare) {
			p.spare = g.spans[:0]
		}
		g.spans = nil
	}
	if p.spans > 0 && e.out.err == nil {
		e.out.err = p.emit(b, p.spans)
	}
	p.request, p.filled, p.spans, p.size = b, p.filled[:0], 0, 0
}
