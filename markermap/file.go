package markermap

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// FileOptions configure a [File]. An option that is zero has its default.
type FileOptions struct {
	Rules Rules
	// MaxMarkers bounds the markers held, which are all that no rule drops. The
	// default is 30,000,000.
	MaxMarkers int
	// MaxOpenIntervals bounds how many more starts than ends there are. The
	// default is 1,000,000.
	MaxOpenIntervals int
}

// A File maps input that ends. It holds all that it is given until Finish, so
// the order does not matter, and the same input always gives the same ids.
// Markers that were recorded under no span form one trace a thread.
//
// A File is not safe for concurrent use.
type File struct{ file *pdatamap.File }

// NewFile returns a File that gives its batches to emit, which owns them. The
// first error of emit ends the mapping.
func NewFile(opt FileOptions, emit func(ptrace.Traces) error) *File {
	limits := mapper.FileOptions{
		Rules: opt.Rules.list, MaxMarkers: opt.MaxMarkers, MaxOpenIntervals: opt.MaxOpenIntervals,
	}
	return &File{pdatamap.NewFile(pdatamap.FileOptions{FileOptions: limits, HoldSpans: true}, otlpdata.Decoding(emit))}
}

// Add takes a marker, and copies what it keeps. It fails past a limit.
func (f *File) Add(m *marker.Marker) error { return f.file.Add(m) }

// AddTraces takes a batch of ordinary spans and marker spans, and owns it. It
// fails past a limit.
func (f *File) AddTraces(td ptrace.Traces) error { return f.file.AddTraces(td) }

// Finish maps and emits all that is held.
func (f *File) Finish() error { return f.file.Finish() }

// Stats accounts for the markers added so far.
func (f *File) Stats() Stats { return statsOf(f.file.Stats()) }
