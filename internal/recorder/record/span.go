package record

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A Span record is a short head and an OTLP Span message, so that exporting it
// is a copy. The message's first fields have fixed places. The rest are in the
// order in which the program set them, and repeat until a [Settler] has run.
type Span []byte

const (
	spanFlags       = 1
	spanParentFlags = 2
	spanScope       = 4
	spanGoroutine   = 8
	spanChildren    = 16
	spanMessage     = 20
	spanTraceID     = spanMessage + wire.HeadTraceID
	spanID          = spanMessage + wire.HeadSpanID
	spanStart       = spanMessage + wire.HeadStart
	spanEnd         = spanMessage + wire.HeadEnd
	spanWireFlags   = spanMessage + wire.HeadFlags
	spanKind        = spanMessage + wire.HeadKind
	spanFixed       = spanMessage + wire.HeadSize
	spanParent      = spanFixed + 2

	flagLocalRoot      = 1 << 0
	flagHandedOn       = 1 << 1
	flagUnprocessed    = 1 << 2
	flagMirrored       = 1 << 3
	flagEndedElsewhere = 1 << 4
)

// IDs are a span's trace id and span id.
type IDs struct {
	Trace trace.TraceID
	Span  trace.SpanID
}

// A SpanHead is what is known when a span starts.
type SpanHead struct {
	Parent             trace.SpanID
	Start, Goroutine   int64
	Scope              uint32
	Flags, ParentFlags trace.TraceFlags
	Remote             bool
	Kind               trace.SpanKind
}

// StartSpan begins a span record in buf's memory.
func StartSpan(buf []byte, ids *IDs, h *SpanHead) Span {
	if cap(buf) < spanParent+8 {
		buf = make([]byte, 0, 256)
	}
	s := (*[spanParent + 8]byte)(buf[:spanParent+8])
	le.PutUint32(s[:], uint32(KindSpan)|uint32(h.ParentFlags)<<(8*spanParentFlags))
	le.PutUint32(s[spanScope:], h.Scope)
	le.PutUint64(s[spanGoroutine:], uint64(h.Goroutine))
	le.PutUint32(s[spanChildren:], 0)
	s[spanTraceID-2], s[spanTraceID-1] = byte(wire.SpanTraceID), 16
	*(*trace.TraceID)(s[spanTraceID:]) = ids.Trace
	s[spanID-2], s[spanID-1] = byte(wire.SpanID), 8
	*(*trace.SpanID)(s[spanID:]) = ids.Span
	s[spanStart-1], s[spanEnd-1] = byte(wire.SpanStart), byte(wire.SpanEnd)
	le.PutUint64(s[spanStart:], uint64(max(h.Start, 0)))
	le.PutUint64(s[spanEnd:], 0)
	s[spanWireFlags-2], s[spanWireFlags-1] = byte(wire.SpanFlags), 1
	le.PutUint32(s[spanWireFlags:], wire.Flags(h.Flags, h.Remote))
	s[spanKind-1], s[spanKind] = byte(wire.SpanKind), byte(h.Kind)
	root := h.Parent == trace.SpanID{}
	if root || h.Remote {
		s[spanFlags] = flagLocalRoot
	}
	if root {
		return buf[:spanFixed]
	}
	s[spanParent-2], s[spanParent-1] = byte(wire.SpanParent), 8
	*(*trace.SpanID)(s[spanParent:]) = h.Parent
	return buf[:len(s)]
}

// AsSpan returns a record as a span, if it is one.
func AsSpan(payload []byte) (Span, bool) {
	return payload, len(payload) >= spanFixed && KindOf(payload) == KindSpan
}

// SetEnd stores the end time.
func (s Span) SetEnd(unixNano int64) { le.PutUint64(s[spanEnd:], uint64(max(unixNano, 0))) }

// SetEndedOn takes the goroutine that ends the span.
func (s Span) SetEndedOn(goroutine int64) {
	if goroutine != s.Goroutine() {
		s[spanFlags] |= flagEndedElsewhere
	}
}

// EndedElsewhere reports whether the span was ended by another goroutine than started it.
func (s Span) EndedElsewhere() bool { return s[spanFlags]&flagEndedElsewhere != 0 }

// AddChild counts a child of the span.
func (s Span) AddChild() { le.PutUint32(s[spanChildren:], uint32(s.Children())+1) }

// Message returns the OTLP Span.
func (s Span) Message() []byte { return s[spanMessage:] }

// IDs returns the trace id and span id.
func (s Span) IDs() IDs { return IDs{trace.TraceID(s[spanTraceID:]), trace.SpanID(s[spanID:])} }

// Parent returns the parent's span id, or zero.
func (s Span) Parent() trace.SpanID {
	if len(s) < spanParent+8 || wire.Tag(s[spanParent-2]) != wire.SpanParent {
		return trace.SpanID{}
	}
	return trace.SpanID(s[spanParent:])
}

// Name returns the name that was set last.
func (s Span) Name() (name string) {
	for f := range wire.Fields(s[spanFixed:]) {
		if f.Tag == wire.SpanName {
			name = string(f.Content)
		}
	}
	return name
}

// Start returns the start time in Unix nanoseconds.
func (s Span) Start() int64 { return int64(le.Uint64(s[spanStart:])) }

// End returns the end time, or zero while the span is open.
func (s Span) End() int64 { return int64(le.Uint64(s[spanEnd:])) }

// IsClient reports whether the span is of the kind client.
func (s Span) IsClient() bool { return trace.SpanKind(s[spanKind]) == trace.SpanKindClient }

// Scope returns the number of the span's scope definition.
func (s Span) Scope() uint32 { return le.Uint32(s[spanScope:]) }

// Goroutine returns the id of the goroutine that started the span.
func (s Span) Goroutine() int64 { return int64(le.Uint64(s[spanGoroutine:])) }

// Children returns what [Span.AddChild] counted.
func (s Span) Children() int { return int(le.Uint32(s[spanChildren:])) }

// Sampled reports whether the span is owed to the backend.
func (s Span) Sampled() bool { return trace.TraceFlags(s[spanWireFlags]).IsSampled() }

// ParentFlags returns the trace flags of the parent.
func (s Span) ParentFlags() trace.TraceFlags { return trace.TraceFlags(s[spanParentFlags]) }

// LocalRoot reports whether the span has no parent in its process.
func (s Span) LocalRoot() bool { return s[spanFlags]&flagLocalRoot != 0 }

// SetHandedOn notes that a span processor with an exporter of its own has had the span.
func (s Span) SetHandedOn() { s[spanFlags] |= flagHandedOn }

// HandedOn reports whether [Span.SetHandedOn] was called.
func (s Span) HandedOn() bool { return s[spanFlags]&flagHandedOn != 0 }

// SetUnprocessed notes that the span ended without getting through every processor.
func (s Span) SetUnprocessed() { s[spanFlags] |= flagUnprocessed }

// Unprocessed reports whether [Span.SetUnprocessed] was called.
func (s Span) Unprocessed() bool { return s[spanFlags]&flagUnprocessed != 0 }

// SetMirrored notes that the span is a copy of another provider's, which exports it when it ends.
func (s Span) SetMirrored() { s[spanFlags] |= flagMirrored }

// Mirrored reports whether [Span.SetMirrored] was called.
func (s Span) Mirrored() bool { return s[spanFlags]&flagMirrored != 0 }

// Head returns the part of the record that has a fixed size. Fields of a Span message
// may be appended to a copy of it.
func (s Span) Head() Span { return s[:spanFixed:spanFixed] }

// Fields returns the fields of the message that are not in [Span.Head].
func (s Span) Fields() []byte { return s[spanFixed:] }
