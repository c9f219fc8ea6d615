package mapper

import (
	"cmp"
	"fmt"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper/rules"
)

// The default limits of a [File].
const (
	DefaultFileMarkers       = 30_000_000
	DefaultFileOpenIntervals = 1_000_000
)

// FileOptions configure a [File]. The zero value is ready to use.
type FileOptions struct {
	Rules rules.List
	// MaxMarkers bounds the markers held, which are all that no rule drops.
	MaxMarkers int
	// MaxOpenIntervals bounds how many more starts than ends there are.
	MaxOpenIntervals int
	// AsStream gives each top-level interval the trace that a [Stream] gives it, so
	// that what a process left unsent joins what it sent.
	AsStream bool
}

// A File maps input that ends. It holds every marker until Finish, so their
// order does not matter, and the same input always gives the same ids. Markers
// that were recorded under no span form one trace a thread.
//
// A File is not safe for concurrent use.
type File struct {
	engine *engine
	opt    FileOptions
}

// NewFile returns a File that gives its spans to emit. The first error of emit
// ends the mapping.
func NewFile(opt FileOptions, emit func(*Span) error) *File {
	opt.MaxMarkers = cmp.Or(opt.MaxMarkers, DefaultFileMarkers)
	opt.MaxOpenIntervals = cmp.Or(opt.MaxOpenIntervals, DefaultFileOpenIntervals)
	e := newEngine(opt.Rules, emit)
	e.isFile, e.perThread = true, !opt.AsStream
	return &File{engine: e, opt: opt}
}

// Origins returns the cache for the resources and scopes of the file's markers.
func (f *File) Origins() *Origins { return f.engine.origins }

// Add takes a marker, and copies what it keeps. Past a limit it returns a [*FullError].
func (f *File) Add(in *Input) error {
	f.engine.add(in)
	held := &f.engine.stats.Held
	switch {
	case held.Markers > int64(f.opt.MaxMarkers):
		return &FullError{"the number of markers", int64(f.opt.MaxMarkers), OptionMaxMarkers}
	case held.OpenIntervals > int64(f.opt.MaxOpenIntervals):
		return &FullError{"the number of open intervals", int64(f.opt.MaxOpenIntervals), OptionMaxOpenIntervals}
	}
	return nil
}

// AddMalformed counts a span that claims to be a marker and is none.
func (f *File) AddMalformed() { f.engine.stats.Malformed++ }

// LastNumber returns the number of the marker that was added last: see [Encoded.Markers].
func (f *File) LastNumber() int64 { return f.engine.taken }

// HasMarkers reports whether any marker has been added.
func (f *File) HasMarkers() bool { return f.engine.taken > 0 }

// EndMarkers says that no more markers come. Ordinary spans can then be passed.
func (f *File) EndMarkers() {
	f.engine.pair(allDue)
	f.engine.reparent()
}

// Pass returns the events of an ordinary span, or nil: see [Stream.Pass].
func (f *File) Pass(traceID trace.TraceID, spanID trace.SpanID) *Encoded {
	return f.engine.pass(spanRef{traceID, spanID}, eventsForOneSpan)
}

// KeptParent returns the parent for an ordinary span: its own or, if a rule dropped
// that, the nearest ancestor that is left.
func (f *File) KeptParent(traceID trace.TraceID, parent trace.SpanID) trace.SpanID {
	return f.engine.nearestKept(spanRef{traceID, parent}).id
}

// Finish maps and emits all that is held.
func (f *File) Finish() error {
	f.engine.flush(allDue)
	return f.engine.out.err
}

// Stats accounts for the markers added so far.
func (f *File) Stats() Stats { return f.engine.currentStats() }

// The names of the limits in a [FullError].
const (
	OptionMaxMarkers       = "FileOptions.MaxMarkers"
	OptionMaxOpenIntervals = "FileOptions.MaxOpenIntervals"
)

// A FullError says that a [File] was given more than it may hold.
type FullError struct {
	// What is the thing that there is too much of, such as "the number of markers".
	What string
	Max  int64
	// Option is [OptionMaxMarkers] or [OptionMaxOpenIntervals].
	Option string
}

func (e *FullError) Error() string {
	return fmt.Sprintf("%s is over the limit of %d; raise %s to read it", e.What, e.Max, e.Option)
}
