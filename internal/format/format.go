// Package format holds what the readers of files have in common. Each folder
// below it reads one format and yields markers or traces to a [Sink]. A reader
// knows no writer and does no mapping.
package format

import (
	"fmt"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// A Sink takes what a reader finds. A reader stops at the first error that the
// sink returns, and returns it.
type Sink interface {
	// Traces takes a batch of spans, and owns it from then on.
	Traces(ptrace.Traces) error
	// Marker takes one marker. The reader may reuse it after the call.
	Marker(*marker.Marker) error
	// Warn takes something that the user should know of the input.
	Warn(Warning)
}

// A RequestSink is a sink that also has a use for the OTLP request from which a
// reader decoded a batch.
type RequestSink interface {
	Sink
	// Request is Traces, with the request. The reader may reuse that after the call.
	Request(request []byte, td ptrace.Traces) error
}

// A Warning is a fault or an omission that did not stop the reading.
type Warning struct {
	// Offset is the byte, counted after decompression, at which it was found,
	// or -1 if it is about the input as a whole.
	Offset int64
	// Damage says that part of the input could not be read.
	Damage  bool
	Message string
	// Kind, if set, is the same for all warnings of one fault. The user gets the
	// first of them, with their number.
	Kind string
}

// Damaged returns a warning that the input cannot be read at offset.
func Damaged(offset int64, message string) Warning {
	return Warning{Offset: offset, Damage: true, Message: message}
}

// Missing returns a warning that the input lacks something, at no particular byte.
func Missing(message string) Warning {
	return Warning{Offset: -1, Damage: true, Message: message}
}

// Note returns a warning about an input that is intact.
func Note(message string) Warning {
	return Warning{Offset: -1, Message: message}
}

// UnknownField returns a note that a field was left out, since the format has no such field.
func UnknownField(name string) Warning {
	w := Note("ignored the unknown field " + name)
	w.Kind = w.Message
	return w
}

// OfKind returns w as a warning of the given kind.
func (w Warning) OfKind(kind string) Warning {
	w.Kind = kind
	return w
}

func (w Warning) String() string {
	if w.Offset < 0 {
		return w.Message
	}
	return fmt.Sprintf("byte %d: %s", w.Offset, w.Message)
}
