package mapper

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// The default limits of a [File].
const (
	DefaultFileMarkers       = 30_000_000
	DefaultFileOpenIntervals = 1_000_000
)

// The names of those limits in a [FullError].
const (
	OptionMaxMarkers       = "FileOptions.MaxMarkers"
	OptionMaxOpenIntervals = "FileOptions.MaxOpenIntervals"
)

// FileOptions configure a [File]. The zero value is ready to use.
type FileOptions struct {
	Rules Rules
	// MaxMarkers bounds the markers held, which are all that no rule drops.
	MaxMarkers int
	// MaxOpenIntervals bounds how many more starts than ends there are.
	MaxOpenIntervals int
	// HoldSpans says that markers may follow the ordinary spans that they were
	// recorded under. Otherwise batches pass at once until the first marker.
	HoldSpans bool
	// EmitProto, if set, takes the spans that repeat an earlier one in all but ids
	// and times, as an encoded OTLP export request that is valid during the call.
	// That is several times cheaper than a batch. All other spans go to emit.
	EmitProto func(request []byte, spans int) error
}

// A File maps input that ends. It holds every marker until Finish, so their
// order does not matter, and the same input always gives the same ids. Markers
// that were recorded under no span form one trace a thread.
//
// A File is not safe for concurrent use.
type File struct {
	engine   *engine
	opt      FileOptions
	emit     func(ptrace.Traces) error
	ordinary []ptrace.Traces
}

// NewFile returns a File that gives its batches to emit, which owns them. The
// first error of emit ends the mapping.
func NewFile(opt FileOptions, emit func(ptrace.Traces) error) *File {
	opt.MaxMarkers = cmp.Or(opt.MaxMarkers, DefaultFileMarkers)
	opt.MaxOpenIntervals = cmp.Or(opt.MaxOpenIntervals, DefaultFileOpenIntervals)
	e := newEngine(opt.Rules, func(b *Batch) error { return emit(b.Traces()) })
	e.whole = true
	if opt.EmitProto != nil {
		e.out.press = newPress(opt.EmitProto)
	}
	return &File{engine: e, opt: opt, emit: emit}
}

// Add takes a marker, and copies what it keeps. Past a limit it returns a
// [*FullError].
func (f *File) Add(m *marker.Marker) error {
	f.engine.add(m)
	return f.check()
}

// AddTraces takes a batch of ordinary spans and marker spans, and owns it.
func (f *File) AddTraces(td ptrace.Traces) error {
	e := f.engine
	if otlpdata.HasMarkers(td) {
		markers, malformed := e.appendMarkers(nil, td)
		e.stats.Malformed += malformed
		e.holdNew(markers)
		if td = ordinarySpans(td); td.SpanCount() == 0 {
			return f.check()
		}
	}
	if f.opt.HoldSpans || e.seq > 0 {
		f.ordinary = append(f.ordinary, td)
	} else {
		f.pass(td)
	}
	return f.check()
}

// pass emits ordinary spans.
func (f *File) pass(td ptrace.Traces) {
	if out := &f.engine.out; out.err == nil {
		out.err = f.emit(td)
	}
}

func (f *File) check() error {
	switch s := &f.engine.stats; {
	case s.Held.Markers > int64(f.opt.MaxMarkers):
		return &FullError{"the number of markers", int64(f.opt.MaxMarkers), OptionMaxMarkers}
	case s.Held.OpenIntervals > int64(f.opt.MaxOpenIntervals):
		return &FullError{"the number of open intervals", int64(f.opt.MaxOpenIntervals), OptionMaxOpenIntervals}
	}
	return f.engine.out.err
}

// Finish maps and emits all that is held.
func (f *File) Finish() error {
	e := f.engine
	e.pair(everything)
	e.moveBereft()
	for i, td := range f.ordinary {
		e.observeSpans(td)
		p := passage{engine: e}
		p.addEvents(td)
		p.settle()
		f.pass(td)
		f.ordinary[i] = ptrace.Traces{}
	}
	f.ordinary = nil
	e.flush(everything)
	if e.out.press != nil {
		e.sendStamped()
	}
	return e.out.err
}

// observeSpans counts the ends of ordinary spans among the times known, and
// gives a span under a dropped interval to that interval's parent.
func (e *engine) observeSpans(td ptrace.Traces) {
	for _, rs := range td.ResourceSpans().All() {
		p := e.resource(rs.Resource(), rs.SchemaUrl())
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				p.last = max(p.last, int64(span.EndTimestamp()))
				parent := spanRef{refOf(span).trace, [8]byte(span.ParentSpanID())}
				span.SetParentSpanID([8]byte(e.heir(parent).id))
			}
		}
	}
}

// Stats accounts for the markers added so far.
func (f *File) Stats() Stats { return f.engine.snapshot() }
