package record

import "go.opentelemetry.io/otel/trace"

// Explained says that a span's derived markers were made at a time. It voids the provisional ones that
// were made before. Only a span that was open at such a time has one.
type Explained struct {
	Time int64
	Span IDs
	// IsProvisional says that those markers were. Only then there can be Around: the span that was open
	// around it on its goroutine.
	IsProvisional bool
	Around        IDs
}

const (
	idsSize       = len(trace.TraceID{}) + len(trace.SpanID{})
	explainedSize = definitionHead + 2*idsSize + 1
)

// Record returns the record of KindExplained.
func (e Explained) Record() []byte {
	encoded := definition(KindExplained, uint64(e.Time))
	encoded = e.Span.appendTo(encoded)
	encoded = e.Around.appendTo(encoded)
	if e.IsProvisional {
		return append(encoded, 1)
	}
	return append(encoded, 0)
}

// AsExplained decodes a record, if it is of KindExplained.
func AsExplained(payload []byte) (Explained, bool) {
	if KindOf(payload) != KindExplained || len(payload) < explainedSize {
		return Explained{}, false
	}
	return Explained{
		Time: int64(le.Uint64(payload[1:])),
		Span: idsAt(payload[definitionHead:]), Around: idsAt(payload[definitionHead+idsSize:]),
		IsProvisional: payload[explainedSize-1]&1 != 0,
	}, true
}

func (ids IDs) appendTo(encoded []byte) []byte {
	encoded = append(encoded, ids.Trace[:]...)
	return append(encoded, ids.Span[:]...)
}

func idsAt(encoded []byte) IDs {
	return IDs{trace.TraceID(encoded), trace.SpanID(encoded[len(trace.TraceID{}):])}
}
