package record

import "go.opentelemetry.io/otel/trace"

// Explained says that a span's derived markers were made at a time. It voids the provisional ones that
// were made before. Only a span that was open at such a time has one.
type Explained struct {
	Time int64
	Span IDs
	// Around is the span that was open around it on its goroutine. It is zero without one, and after the end.
	Around IDs
	// IsOpen says that the span had not ended, and IsProvisional that this record comes with provisional markers.
	IsOpen, IsProvisional bool
}

const (
	idsSize       = len(trace.TraceID{}) + len(trace.SpanID{})
	explainedSize = definitionHead + 2*idsSize + 1

	explainedIsOpen        = 1 << 0
	explainedIsProvisional = 1 << 1
)

// Record returns the record of KindExplained.
func (e Explained) Record() []byte {
	encoded := definition(KindExplained, uint64(e.Time))
	for _, ids := range []IDs{e.Span, e.Around} {
		encoded = append(encoded, ids.Trace[:]...)
		encoded = append(encoded, ids.Span[:]...)
	}
	var flags byte
	if e.IsOpen {
		flags |= explainedIsOpen
	}
	if e.IsProvisional {
		flags |= explainedIsProvisional
	}
	return append(encoded, flags)
}

// AsExplained decodes a record, if it is of KindExplained.
func AsExplained(payload []byte) (Explained, bool) {
	if KindOf(payload) != KindExplained || len(payload) < explainedSize {
		return Explained{}, false
	}
	flags := payload[explainedSize-1]
	return Explained{
		Time: int64(le.Uint64(payload[1:])),
		Span: idsAt(payload[definitionHead:]), Around: idsAt(payload[definitionHead+idsSize:]),
		IsOpen: flags&explainedIsOpen != 0, IsProvisional: flags&explainedIsProvisional != 0,
	}, true
}

func idsAt(encoded []byte) IDs {
	return IDs{trace.TraceID(encoded), trace.SpanID(encoded[len(trace.TraceID{}):])}
}
