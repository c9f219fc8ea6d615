// Package marker is spanmark's vocabulary. A [Marker] is a named point or
// stretch of time on a [Thread] of a [Process], with typed fields that a
// [Schema] describes.
//
// Programs record markers with package bridge, and need only [Category] from
// here. Readers of files yield markers, and package markermap turns them into
// OpenTelemetry spans and events.
package marker

import (
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// A Marker is one observation of a program.
//
// Whoever is handed a *Marker copies what it keeps: the sender may reuse the
// struct and its slices. Process and Schema are shared, and never change
// once a marker refers to them.
type Marker struct {
	Name        string
	Category    string
	Subcategory string

	// Start and End are Unix nanoseconds. An instant and a start use only
	// Start, and an end uses only End.
	Start, End int64

	Process *Process
	Thread  Thread

	// Schema is nil for an untyped marker.
	Schema *Schema
	Fields []attribute.KeyValue

	// Stack is a call stack as [Stack.String] writes it, or empty.
	Stack string
	// Window names a unit of work: a tab, a tenant, a session.
	Window string
	// Key pairs a start with its end. Without one they pair last in, first
	// out by thread and name.
	Key string

	// Trace and Parent name the span that the marker was recorded under. Both
	// are zero for a marker that was recorded under none. Parent alone names
	// another marker, whose trace the mapper chooses. Trace alone makes the
	// marker the root of that trace.
	Trace  trace.TraceID
	Parent trace.SpanID
	// ID is the span id that an interval, or the pair that a start opens, must
	// get: spans and markers may name it as their parent. When it is zero the
	// mapper derives one from the input.
	ID trace.SpanID
	// Links become links of the marker's span or, for an instant, of the span
	// that holds its event.
	Links []Link

	Phase Phase
	// Async says that the interval does not occupy its thread, so that it is
	// nobody's parent by containment.
	Async bool
}

// A Link points to a span, or to a marker by its ID. A link to an instant
// leads to the span that holds its event.
type Link struct {
	// Trace is zero for a marker whose trace the mapper chooses.
	Trace      trace.TraceID
	ID         trace.SpanID
	Attributes []attribute.KeyValue
}

// A Phase says which of a marker's times are known.
type Phase uint8

// The phases have the numbers that Gecko gives them.
const (
	Instant Phase = iota
	Interval
	Start
	End
)

var phaseNames = [...]string{"instant", "interval", "start", "end"}

// String returns the phase as the attribute [KeyPhase] holds it.
func (p Phase) String() string {
	if int(p) < len(phaseNames) {
		return phaseNames[p]
	}
	return "phase " + strconv.Itoa(int(p))
}

// ParsePhase is the inverse of [Phase.String].
func ParsePhase(s string) (Phase, bool) {
	for p, name := range phaseNames {
		if s == name {
			return Phase(p), true
		}
	}
	return 0, false
}

// A Process is where markers come from. It becomes an OpenTelemetry resource.
type Process struct {
	Attributes []attribute.KeyValue
	SchemaURL  string
}

// A Thread is a timeline on which intervals nest: an OS thread, a goroutine or
// a named track. Within a process, the ID alone tells threads apart.
type Thread struct {
	ID   int64
	Name string
}
