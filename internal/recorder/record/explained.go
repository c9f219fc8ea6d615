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
	// TookOver is another span, whose earlier markers are among the provisional ones that Span got at this time.
	// It voids those for as long as these count. A record with it has neither IsProvisional nor Around.
	TookOver IDs
}

const (
	idsSize       = len(trace.TraceID{}) + len(trace.SpanID{})
	explainedSize = definitionHead + 2*idsSize + 1

	explainedProvisionally = 1
	explainedTookOver      = 2
)

// Record returns the record of KindExplained.
func (e Explained) Record() []byte {
	encoded := definition(KindExplained, uint64(e.Time))
	encoded = e.Span.appendTo(encoded)
	switch {
	case e.TookOver != IDs{}:
		return append(e.TookOver.appendTo(encoded), explainedTookOver)
	case e.IsProvisional:
		return append(e.Around.appendTo(encoded), explainedProvisionally)
	default:
		return append(IDs{}.appendTo(encoded), 0)
	}
}

// AsExplained decodes a record, if it is of KindExplained.
func AsExplained(payload []byte) (Explained, bool) {
	if KindOf(payload) != KindExplained || len(payload) < explainedSize {
		return Explained{}, false
	}
	e := Explained{Time: int64(le.Uint64(payload[1:])), Span: idsAt(payload[definitionHead:])}
	other, flags := idsAt(payload[definitionHead+idsSize:]), payload[explainedSize-1]
	switch {
	case flags&explainedTookOver != 0:
		e.TookOver = other
	case flags&explainedProvisionally != 0:
		e.Around, e.IsProvisional = other, true
	}
	return e, true
}

func (ids IDs) appendTo(encoded []byte) []byte {
	encoded = append(encoded, ids.Trace[:]...)
	return append(encoded, ids.Span[:]...)
}

func idsAt(encoded []byte) IDs {
	return IDs{trace.TraceID(encoded), trace.SpanID(encoded[len(trace.TraceID{}):])}
}
