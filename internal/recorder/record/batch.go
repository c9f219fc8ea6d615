package record

import (
	"encoding/binary"
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A Batch gathers spans into one OTLP ResourceSpans. It keeps its memory from
// one use to the next.
type Batch struct {
	dictionary *Dictionary
	groups     []group
	places     map[scope]int
	last       int
	spans      int
	size       int
	encoded    []byte
}

// A scope is a definition's number, or else a ScopeSpans without spans.
type scope struct {
	number  uint32
	message string
}

// A group is a ScopeSpans.
type group struct {
	scope   scope
	message []byte
}

// NewBatch returns an empty batch for the spans of a dictionary's run.
func NewBatch(d *Dictionary) *Batch { return &Batch{dictionary: d, places: map[scope]int{}} }

// Len returns the number of spans.
func (b *Batch) Len() int { return b.spans }

// Size returns about the number of bytes of the spans and their scopes.
func (b *Batch) Size() int { return b.size }

// Add appends a span record, followed by more of its fields.
func (b *Batch) Add(s Span, more []byte) { b.add(b.group(scope{number: s.Scope()}), s.Message(), more) }

// AddMessage appends an OTLP Span under a scope that is given as a ScopeSpans
// without spans.
func (b *Batch) AddMessage(scopeSpans string, span []byte) {
	b.add(b.group(scope{message: scopeSpans}), span, nil)
}

// AddScope makes sure that the batch has a scope, even without spans.
func (b *Batch) AddScope(scopeSpans string) { b.group(scope{message: scopeSpans}) }

func (b *Batch) add(g *group, span, more []byte) {
	before := len(g.message)
	g.message = binary.AppendUvarint(append(g.message, byte(wire.GroupItem)), uint64(len(span)+len(more)))
	g.message = append(append(g.message, span...), more...)
	b.spans, b.size = b.spans+1, b.size+len(g.message)-before
}

func (b *Batch) group(s scope) *group {
	if b.last < len(b.groups) && b.groups[b.last].scope == s {
		return &b.groups[b.last]
	}
	i, ok := b.places[s]
	if !ok {
		i = len(b.groups)
		b.groups = slices.Grow(b.groups, 1)[:i+1]
		message := b.groups[i].message[:0]
		message = append(message, s.message...)
		if s.message == "" {
			message = append(message, b.dictionary.Scope(s.number)...)
		}
		b.groups[i], b.places[s], b.size = group{s, message}, i, b.size+len(message)
	}
	b.last = i
	return &b.groups[i]
}

// Take returns the ResourceSpans, valid until the next call, and empties the batch.
func (b *Batch) Take() []byte {
	b.encoded = append(b.encoded[:0], b.dictionary.Resource()...)
	for _, g := range b.groups {
		b.encoded = wire.AppendBytes(b.encoded, wire.GroupItem, g.message)
	}
	b.groups, b.spans, b.size = b.groups[:0], 0, 0
	clear(b.places)
	return b.encoded
}

// Traces decodes a ResourceSpans.
func Traces(resourceSpans []byte) (ptrace.Traces, error) {
	return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(wire.AppendBytes(nil, wire.RequestItem, resourceSpans))
}

// Decode returns the span as pdata.
func (s Span) Decode() (ptrace.Span, error) {
	td, err := Traces(wire.AppendBytes(nil, wire.GroupItem, wire.AppendBytes(nil, wire.GroupItem, s.Message())))
	if err != nil {
		return ptrace.NewSpan(), err
	}
	return td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0), nil
}
