package record

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlpwire"
)

// A Batch gathers span records into one OTLP ResourceSpans. It keeps its memory
// from one use to the next.
type Batch struct {
	dictionary *Dictionary
	groups     []group
	places     map[uint32]int
	last       int
	spans      int
	size       int
	encoded    []byte
}

// A group is a ScopeSpans.
type group struct {
	scope   uint32
	message []byte
}

// NewBatch returns an empty batch for the spans of a dictionary's run.
func NewBatch(d *Dictionary) *Batch { return &Batch{dictionary: d, places: map[uint32]int{}} }

// Len returns the number of spans.
func (b *Batch) Len() int { return b.spans }

// Size returns about the number of bytes of the spans and their scopes.
func (b *Batch) Size() int { return b.size }

// Add appends a span, followed by more of its fields.
func (b *Batch) Add(s Span, more []byte) {
	g := b.group(s.Scope())
	before := len(g.message)
	g.message = binary.AppendUvarint(append(g.message, byte(otlpwire.GroupItem)), uint64(len(s.Message())+len(more)))
	g.message = append(append(g.message, s.Message()...), more...)
	b.spans, b.size = b.spans+1, b.size+len(g.message)-before
}

func (b *Batch) group(scope uint32) *group {
	if b.last < len(b.groups) && b.groups[b.last].scope == scope {
		return &b.groups[b.last]
	}
	i, ok := b.places[scope]
	if !ok {
		i = len(b.groups)
		if i < cap(b.groups) {
			b.groups = b.groups[:i+1]
		} else {
			b.groups = append(b.groups, group{})
		}
		b.groups[i] = group{scope, append(b.groups[i].message[:0], b.dictionary.Scope(scope)...)}
		b.places[scope], b.size = i, b.size+len(b.groups[i].message)
	}
	b.last = i
	return &b.groups[i]
}

// Take returns the ResourceSpans, valid until the next call, and empties the batch.
func (b *Batch) Take() []byte {
	b.encoded = append(b.encoded[:0], b.dictionary.Resource()...)
	for _, g := range b.groups {
		b.encoded = otlpwire.AppendBytes(b.encoded, otlpwire.GroupItem, g.message)
	}
	b.groups, b.spans, b.size = b.groups[:0], 0, 0
	clear(b.places)
	return b.encoded
}

// Traces decodes a ResourceSpans.
func Traces(resourceSpans []byte) (ptrace.Traces, error) {
	return new(ptrace.ProtoUnmarshaler).UnmarshalTraces(otlpwire.AppendBytes(nil, otlpwire.RequestItem, resourceSpans))
}

// Decode returns the span as pdata.
func (s Span) Decode() (ptrace.Span, error) {
	td, err := Traces(otlpwire.AppendBytes(nil, otlpwire.GroupItem, otlpwire.AppendBytes(nil, otlpwire.GroupItem, s.Message())))
	if err != nil {
		return ptrace.NewSpan(), err
	}
	return td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0), nil
}
