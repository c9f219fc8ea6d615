package pdatamap

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// FileOptions configure a [File]. The zero value is ready to use.
type FileOptions struct {
	mapper.FileOptions
	// HoldSpans says that markers may follow the ordinary spans that they were
	// recorded under. Otherwise batches pass at once until the first marker.
	HoldSpans bool
}

// A File is a [mapper.File] that takes and gives batches.
type File struct {
	file      *mapper.File
	holdSpans bool
	emit      func(otlpdata.Batch) error
	// err is the first error of emit. Nothing is emitted after it.
	err error

	// held are the ordinary spans that wait for Finish.
	held     []ptrace.Traces
	gathered wire.Gatherer
	// request is the memory of the last encoded batch.
	request []byte
}

// NewFile returns a File that gives its batches to emit. The spans that markers
// become are encoded. The first error of emit ends the mapping.
func NewFile(opt FileOptions, emit func(otlpdata.Batch) error) *File {
	f := &File{holdSpans: opt.HoldSpans, emit: emit}
	f.file = mapper.NewFile(opt.FileOptions, f.gather)
	return f
}

// Add takes a marker, and copies what it keeps. Past a limit it returns a [*mapper.FullError].
func (f *File) Add(m *marker.Marker) error { return f.file.Add(&mapper.Input{Marker: m}) }

// AddTraces takes a batch of ordinary spans and marker spans, and owns it.
func (f *File) AddTraces(td ptrace.Traces) error {
	if otlpdata.HasMarkers(td) {
		var err error
		td, err = f.takeMarkers(td)
		if err != nil || td.SpanCount() == 0 {
			return err
		}
	}
	if f.holdSpans || f.file.HasMarkers() {
		f.held = append(f.held, td)
	} else {
		f.pass(otlpdata.Decoded(td))
	}
	return f.err
}

// takeMarkers returns the ordinary spans of td.
func (f *File) takeMarkers(td ptrace.Traces) (ptrace.Traces, error) {
	var err error
	add := func(in *mapper.Input) { err = cmp.Or(err, f.file.Add(in)) }
	reader := markerReader{origins: f.file.Origins(), add: add, addMalformed: f.file.AddMalformed}
	taken := reader.read(td)
	return copyOrdinary(td, taken), err
}

func (f *File) pass(b otlpdata.Batch) {
	if f.err == nil {
		f.err = f.emit(b)
	}
}

// Finish maps and emits all that is held.
func (f *File) Finish() error {
	f.file.EndMarkers()
	for i, td := range f.held {
		if f.file.HasMarkers() {
			f.fitToMarkers(td)
			addEvents(td, f.file.Pass)
		}
		f.pass(otlpdata.Decoded(td))
		f.held[i] = ptrace.Traces{}
	}
	f.held = nil
	if f.err == nil && f.file.Finish() == nil {
		f.endBatch()
	}
	return f.err
}

// fitToMarkers counts the ends of ordinary spans among the times known, and gives
// a span under a dropped interval to that interval's parent.
func (f *File) fitToMarkers(td ptrace.Traces) {
	for _, rs := range td.ResourceSpans().All() {
		// A resource that cannot be decoded is no marker's.
		resource, err := f.file.Origins().DecodeResource(otlpdata.EncodeResource(rs))
		for _, ss := range rs.ScopeSpans().All() {
			for _, span := range ss.Spans().All() {
				if err == nil {
					resource.Observe(int64(span.EndTimestamp()))
				}
				parent := f.file.KeptParent(trace.TraceID(span.TraceID()), trace.SpanID(span.ParentSpanID()))
				span.SetParentSpanID(pcommon.SpanID(parent))
			}
		}
	}
}

func (f *File) gather(span *mapper.Span) error {
	span.AddTo(&f.gathered)
	if f.gathered.Size() >= batchBytes {
		f.endBatch()
	}
	return f.err
}

func (f *File) endBatch() {
	spans := f.gathered.Len()
	if spans == 0 {
		return
	}
	f.request = f.gathered.AppendRequest(f.request[:0])
	f.pass(otlpdata.Encoded(f.request, spans))
}

// Stats is [mapper.File.Stats].
func (f *File) Stats() mapper.Stats { return f.file.Stats() }
