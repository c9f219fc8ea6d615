package spantree

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// A Span refers to one span of a [Tree]. It is small and comparable.
type Span struct {
	tree  *Tree
	index int32 // An index into tree.nodes.
}

func (s Span) node() *node         { return &s.tree.nodes[s.index] }
func (s Span) stored() *storedSpan { return s.node().stored }

// Index returns the span's place in the tree's order.
func (s Span) Index() int { return int(s.index) }

// Parent returns the span's parent, or false if the span is a root.
func (s Span) Parent() (Span, bool) {
	parent := s.node().parent
	return Span{s.tree, parent}, parent != none
}

// Children yields the span's children by start.
func (s Span) Children() iter.Seq[Span] {
	return s.tree.siblingsInRange(s.index+1, s.node().subtreeEnd)
}

// Descendants returns how many spans lie below this one. They follow it in the
// tree's order.
func (s Span) Descendants() int { return int(s.node().subtreeEnd - s.index - 1) }

// Detached reports whether nothing waits for the span: it consumes a message, follows from its
// parent, or is a wait in the background. A root is detached if another root stands for the trace.
func (s Span) Detached() bool { return s.node().detached }

// Depth returns how many ancestors the span has.
func (s Span) Depth() int { return int(s.node().depth) }

// TraceID returns the id of the span's trace.
func (s Span) TraceID() pcommon.TraceID { return s.tree.traceIDs[s.stored().traceIndex] }

// ID returns the span id.
func (s Span) ID() pcommon.SpanID { return unpackSpanID(s.stored().id) }

// ParentID returns the parent id as given, even for a root.
func (s Span) ParentID() pcommon.SpanID { return unpackSpanID(s.stored().parentID) }

// Name returns the span's name.
func (s Span) Name() string { return s.tree.names[s.stored().nameIndex] }

// Kind returns the span's kind.
func (s Span) Kind() ptrace.SpanKind { return s.stored().kind }

// Status returns the status code. The message is in [Span.Details].
func (s Span) Status() ptrace.StatusCode { return s.stored().status }

// Failed reports whether the span's status is an error.
func (s Span) Failed() bool { return s.Status() == ptrace.StatusCodeError }

// IsSynthetic reports whether the span is a root or a carrier that no marker stands for.
func (s Span) IsSynthetic() bool { return s.Flag(marker.KeySynthetic) }

// Service returns the service of the span's resource.
func (s Span) Service() string { return s.stored().resource.Service }

// Resource returns the span's resource.
func (s Span) Resource() *Resource { return s.stored().resource }

// Scope returns the span's instrumentation scope.
func (s Span) Scope() *Scope { return s.stored().scope }

// Timestamps returns the start and end as given. Analysis uses [Span.Interval].
func (s Span) Timestamps() (start, end pcommon.Timestamp) { return s.stored().start, s.stored().end }

// decoderAt returns a decoder that stands at the start of a part of the span's body.
func (s Span) decoderAt(part bodyPart) decoder { return s.stored().decoderAt(part, s.tree.keys) }

func (s *storedSpan) decoderAt(part bodyPart, keys *keyTable) decoder {
	d := decoder{s.body, keys}
	for range part {
		d.block() // Skip an earlier part.
	}
	return d
}

// Attributes returns the span's attributes.
func (s Span) Attributes() Attributes { return s.stored().attributes(s.tree.keys) }

func (s *storedSpan) attributes(keys *keyTable) Attributes {
	d := s.decoderAt(attributesPart, keys)
	return d.attributes()
}

// Values yields what the span says under a key: in its own attributes, then in
// those of its events, and last in those of its resource.
func (s Span) Values(key string) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v, ok := s.Attributes().Get(key); ok && !yield(v) {
			return
		}
		for e := range s.Events() {
			if v, ok := e.Attributes.Get(key); ok && !yield(v) {
				return
			}
		}
		if v, ok := s.Resource().Attributes.Get(key); ok {
			yield(v)
		}
	}
}

// Value returns the first of [Span.Values], or false if there is none.
func (s Span) Value(key string) (Value, bool) {
	for v := range s.Values(key) {
		return v, true
	}
	return Value{}, false
}

// Flag reports whether the span has the attribute, with the value true.
func (s Span) Flag(key string) bool { return s.stored().flag(key, s.tree.keys) }

func (s *storedSpan) flag(key string, keys *keyTable) bool {
	v, _ := s.attributes(keys).Get(key)
	return v.Bool()
}

// An Event is an event of a span.
type Event struct {
	Time              pcommon.Timestamp // As given. Analysis uses [Span.TimeOf].
	Name              string
	Attributes        Attributes
	DroppedAttributes uint32
}

// Events yields the span's events in their given order.
func (s Span) Events() iter.Seq[Event] { return s.stored().events(s.tree.keys) }

func (s *storedSpan) events(keys *keyTable) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		body := s.decoderAt(eventsPart, keys)
		events := decoder{body.block(), body.keys}
		for events.unread != "" {
			if !yield(events.event()) {
				return
			}
		}
	}
}

// A Link is a link from a span.
type Link struct {
	TraceID           pcommon.TraceID
	SpanID            pcommon.SpanID
	Attributes        Attributes
	DroppedAttributes uint32
	Flags             uint32
	TraceState        string
}

// Links yields the span's links in their given order.
func (s Span) Links() iter.Seq[Link] { return s.stored().links(s.tree.keys) }

func (s *storedSpan) links(keys *keyTable) iter.Seq[Link] {
	return func(yield func(Link) bool) {
		body := s.decoderAt(linksPart, keys)
		links := decoder{body.block(), body.keys}
		for links.unread != "" {
			if !yield(links.link()) {
				return
			}
		}
	}
}

// Details are the fields of a span that are seldom needed.
type Details struct {
	Flags                                          uint32
	DroppedAttributes, DroppedEvents, DroppedLinks uint32
	TraceState, StatusMessage                      string
}

// Details returns the rest of the span's fields.
func (s Span) Details() Details {
	d := s.decoderAt(detailsPart)
	return d.details()
}
