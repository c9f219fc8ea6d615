package wire

import (
	"encoding/binary"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// A Span is a decoded Span message, in the terms of the SDK. Each span that a processor reads
// needs one, so it is kept small.
type Span struct {
	Name       string
	Attributes []attribute.KeyValue
	Parent     trace.SpanID

	traceID    trace.TraceID
	spanID     trace.SpanID
	start, end int64
	// extras is nil if it would be zero.
	extras   *Extras
	flags    trace.TraceFlags
	isRemote bool
	kind     uint8
	code     uint8
	// hasListValue says that the value of an attribute is a list, a map or bytes.
	hasListValue bool
}

// Extras are the parts of a span that most spans lack.
type Extras struct {
	Events []sdktrace.Event
	Links  []sdktrace.Link

	DroppedAttributes, DroppedEvents, DroppedLinks int

	state       trace.TraceState
	description string
}

// noExtras is never written to.
var noExtras Extras

// Extras returns parts of the span. The caller may change the members of their lists, and nothing else.
func (s *Span) Extras() *Extras {
	if s.extras == nil {
		return &noExtras
	}
	return s.extras
}

func (s *Span) ownExtras() *Extras {
	if s.extras == nil {
		s.extras = new(Extras)
	}
	return s.extras
}

// Context says whether the parent is remote, as OTLP's flags do.
func (s *Span) Context() trace.SpanContext {
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: s.traceID, SpanID: s.spanID, TraceFlags: s.flags, TraceState: s.Extras().state, Remote: s.isRemote,
	})
}

// Kind returns a valid kind.
func (s *Span) Kind() trace.SpanKind { return trace.ValidateSpanKind(trace.SpanKind(s.kind)) }

// Start returns the start time.
func (s *Span) Start() time.Time { return time.Unix(0, s.start) }

// End returns the end time.
func (s *Span) End() time.Time { return time.Unix(0, s.end) }

// Status returns the status. Only an error has a description, as in the SDK.
func (s *Span) Status() sdktrace.Status {
	return sdktrace.Status{Code: codes.Code(s.code), Description: s.Extras().description}
}

// HasListValue reports whether the value of an attribute was a list, a map or bytes when it was decoded.
func (s *Span) HasListValue() bool { return s.hasListValue }

// DecodeSpan reads a Span message. The result shares no memory with it.
func DecodeSpan(message []byte) (s Span, err error) {
	err = s.Decode(slices.Clone(message))
	return s, err
}

// Decode is [DecodeSpan] into a span that is zero. The span's texts share the memory of the
// message, which must never change.
func (s *Span) Decode(message []byte) error {
	d := decoder{isLasting: true}
	rest := s.cutHead(message)
	for len(rest) > 0 {
		if Tag(rest[0]) == SpanAttribute {
			if s.Attributes == nil {
				s.Attributes = make([]attribute.KeyValue, 0, countAttributes(rest))
			}
			taken, size := d.simpleAttributes(s.Attributes[len(s.Attributes):cap(s.Attributes)], rest)
			s.Attributes, rest = s.Attributes[:len(s.Attributes)+taken], rest[size:]
			if taken > 0 {
				continue
			}
		}
		tag, start, end := Next(rest)
		d.spanField(s, tag, rest[start:end])
		rest = rest[end:]
	}
	return d.err()
}

// Parts are what a span has besides its head, if it has no [Extras].
type Parts struct {
	Name string
	// Attributes have no list, map or bytes for a value.
	Attributes []attribute.KeyValue
	Code       codes.Code
}

// Assemble is [Span.Decode] for a recorder's message whose parts are known. It reads only the
// head, and keeps none of the message's memory.
func (s *Span) Assemble(message []byte, parent trace.SpanID, parts *Parts) {
	s.cutHead(message)
	s.Parent, s.Name, s.code = parent, parts.Name, uint8(parts.Code)
	if len(parts.Attributes) > 0 {
		own := make([]attribute.KeyValue, len(parts.Attributes))
		copy(own, parts.Attributes) // The compiler joins these two steps, which is quicker than slices.Clone.
		s.Attributes = own
	}
}

// These are the offsets of the values that a recorder's spans begin with. Recordings rely on them.
const (
	HeadTraceID = 2
	HeadSpanID  = HeadTraceID + 16 + 2
	HeadStart   = HeadSpanID + 8 + 1
	HeadEnd     = HeadStart + 8 + 1
	HeadFlags   = HeadEnd + 8 + 2
	HeadKind    = HeadFlags + 4 + 1
	HeadSize    = HeadKind + 1
)

// cutHead decodes the first fields of a message at once, if they are those that a recorder
// begins with. It returns the fields that are left.
func (s *Span) cutHead(message []byte) []byte {
	if len(message) < HeadSize {
		return message
	}
	h := (*[HeadSize]byte)(message)
	hasTimes := Tag(h[HeadStart-1]) == SpanStart && Tag(h[HeadEnd-1]) == SpanEnd
	hasFlags := Tag(h[HeadFlags-2]) == SpanFlags && h[HeadFlags-1] == 1
	hasKind := Tag(h[HeadKind-1]) == SpanKind && h[HeadKind] < 0x80
	if !startsWithIDs(message) || !hasTimes || !hasFlags || !hasKind {
		return message
	}
	s.traceID = trace.TraceID(h[HeadTraceID:])
	s.spanID = trace.SpanID(h[HeadSpanID:])
	s.start = int64(binary.LittleEndian.Uint64(h[HeadStart:]))
	s.end = int64(binary.LittleEndian.Uint64(h[HeadEnd:]))
	s.flags, s.isRemote = flagsOf(h[HeadFlags : HeadFlags+4])
	s.kind = h[HeadKind]
	return message[HeadSize:]
}

// startsWithIDs reports whether a Span message, which is long enough, begins with its trace id and its own.
func startsWithIDs(message []byte) bool {
	h := (*[HeadSpanID]byte)(message)
	hasTraceID := Tag(h[HeadTraceID-2]) == SpanTraceID && h[HeadTraceID-1] == 16
	return hasTraceID && Tag(h[HeadSpanID-2]) == SpanID && h[HeadSpanID-1] == 8
}

func countAttributes(fields []byte) (n int) {
	for at := 0; at < len(fields); {
		tag := Tag(fields[at])
		if tag == SpanAttribute {
			n++
		}
		if _, end := cutSized(fields, at); end > 0 && tag < 0x80 && tag.Sized() {
			at = end
			continue
		}
		_, _, size := Next(fields[at:])
		at += size
	}
	return n
}

// spanField takes what follows a field's tag and any length.
func (d *decoder) spanField(s *Span, tag Tag, content []byte) {
	switch tag {
	case 0:
		d.malformed = true
	case SpanTraceID:
		copy(s.traceID[:], content)
	case SpanID:
		copy(s.spanID[:], content)
	case SpanTraceState:
		s.ownExtras().state = traceStateOf(content)
	case SpanFlags:
		s.flags, s.isRemote = flagsOf(content)
	case SpanParent:
		copy(s.Parent[:], content)
	case SpanName:
		s.Name = d.text(content)
	case SpanKind:
		kind, _ := binary.Uvarint(content)
		s.kind = uint8(min(countOf(kind), 0xff))
	case SpanStart:
		s.start = int64(binary.LittleEndian.Uint64(content))
	case SpanEnd:
		s.end = int64(binary.LittleEndian.Uint64(content))
	case SpanAttribute:
		kv := d.attribute(content, MaxDepth)
		s.Attributes = append(s.Attributes, kv)
		s.hasListValue = s.hasListValue || !isScalar(kv.Value.Type())
	case SpanStatus:
		s.setStatus(d.status(content))
	default:
		d.extraField(s, tag, content)
	}
}

func (d *decoder) extraField(s *Span, tag Tag, content []byte) {
	number, _ := binary.Uvarint(content)
	switch tag {
	case SpanEvent:
		extras := s.ownExtras()
		extras.Events = append(extras.Events, d.event(content))
	case SpanLink:
		extras := s.ownExtras()
		extras.Links = append(extras.Links, d.link(content))
	case SpanDroppedAttributes:
		s.ownExtras().DroppedAttributes = countOf(number)
	case SpanDroppedEvents:
		s.ownExtras().DroppedEvents = countOf(number)
	case SpanDroppedLinks:
		s.ownExtras().DroppedLinks = countOf(number)
	}
}

func (s *Span) setStatus(status sdktrace.Status) {
	s.code = uint8(status.Code)
	if status.Description != s.Extras().description {
		s.ownExtras().description = status.Description
	}
}

func isScalar(kind attribute.Type) bool {
	return kind == attribute.STRING || kind == attribute.INT64 || kind == attribute.BOOL || kind == attribute.FLOAT64
}
