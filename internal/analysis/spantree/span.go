package spantree

import (
	"encoding/binary"
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Span refers to one span of a [Tree]. It is small and comparable.
type Span struct {
	tree  *Tree
	index int32
}

func (s Span) node() *node     { return &s.tree.nodes[s.index] }
func (s Span) record() *record { return s.node().record }

// Index returns the span's place in the tree's order.
func (s Span) Index() int { return int(s.index) }

// Parent returns the span's parent, unless it is a root.
func (s Span) Parent() (Span, bool) {
	p := s.node().parent
	return Span{s.tree, p}, p != none
}

// Children yields the span's children by start.
func (s Span) Children() iter.Seq[Span] { return s.tree.siblings(s.index+1, s.node().after) }

// Descendants returns how many spans lie below this one. They follow it in the
// tree's order.
func (s Span) Descendants() int { return int(s.node().after - s.index - 1) }

// Depth returns how many ancestors the span has.
func (s Span) Depth() int { return int(s.node().depth) }

// TraceID returns the id of the span's trace.
func (s Span) TraceID() pcommon.TraceID { return s.tree.traceIDs[s.record().trace] }

// ID returns the span id.
func (s Span) ID() pcommon.SpanID { return spanID(s.record().id) }

// ParentID returns the parent id as given, even for a root.
func (s Span) ParentID() pcommon.SpanID { return spanID(s.record().parentID) }

func spanID(n uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], n)
	return id
}

// Name returns the span's name.
func (s Span) Name() string { return s.tree.names[s.record().name] }

// Kind returns the span's kind.
func (s Span) Kind() ptrace.SpanKind { return s.record().kind }

// Status returns the status code. The message is in [Span.Details].
func (s Span) Status() ptrace.StatusCode { return s.record().status }

// Service returns the service of the span's resource.
func (s Span) Service() string { return s.record().resource.Service }

// Resource returns the span's resource.
func (s Span) Resource() *Resource { return s.record().resource }

// Scope returns the span's instrumentation scope.
func (s Span) Scope() *Scope { return s.record().scope }

// Timestamps returns the start and end as given. Analysis uses [Span.Interval].
func (s Span) Timestamps() (start, end pcommon.Timestamp) { return s.record().start, s.record().end }

// body returns a decoder that stands after the given number of blocks.
func (s Span) body(blocks int) decoder {
	d := decoder{s.record().body, s.tree.keys}
	for range blocks {
		d.block()
	}
	return d
}

// Attributes returns the span's attributes.
func (s Span) Attributes() Attributes {
	d := s.body(0)
	return d.attributes()
}

// Flag reports whether the span has the attribute, with the value true.
func (s Span) Flag(key string) bool {
	v, _ := s.Attributes().Get(key)
	return v.Bool()
}

// An Event is an event of a span.
type Event struct {
	Time              pcommon.Timestamp
	Name              string
	Attributes        Attributes
	DroppedAttributes uint32
}

// Events yields the span's events in their given order.
func (s Span) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		d := s.body(1)
		for d.rest = d.block(); d.rest != ""; {
			if !yield(d.event()) {
				return
			}
		}
	}
}

func (d *decoder) event() Event {
	time := pcommon.Timestamp(binary.LittleEndian.Uint64([]byte(d.take(8))))
	return Event{time, d.text(), d.attributes(), d.uint32()}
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
func (s Span) Links() iter.Seq[Link] {
	return func(yield func(Link) bool) {
		d := s.body(2)
		for d.rest = d.block(); d.rest != ""; {
			if !yield(d.link()) {
				return
			}
		}
	}
}

func (d *decoder) link() (l Link) {
	copy(l.TraceID[:], d.take(len(l.TraceID)))
	copy(l.SpanID[:], d.take(len(l.SpanID)))
	l.Attributes, l.DroppedAttributes, l.Flags, l.TraceState = d.attributes(), d.uint32(), d.uint32(), d.text()
	return l
}

// Details are the fields of a span that are seldom needed.
type Details struct {
	Flags                                          uint32
	DroppedAttributes, DroppedEvents, DroppedLinks uint32
	TraceState, StatusMessage                      string
}

// Details returns the rest of the span's fields.
func (s Span) Details() Details {
	d := s.body(3)
	return Details{d.uint32(), d.uint32(), d.uint32(), d.uint32(), d.text(), d.text()}
}
