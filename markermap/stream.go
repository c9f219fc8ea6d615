package markermap

import (
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/marker"
)

// StreamOptions configure a [Stream]. An option that is zero has its default.
type StreamOptions struct {
	Rules Rules
	// Wait is how long a marker is held for others that arrive out of order. The
	// default is two seconds.
	Wait time.Duration
	// MaxOpen is how long a start is held for its end, and is at least Wait. The
	// default is five minutes.
	MaxOpen time.Duration

	// Past any of these caps, the oldest markers are decided early. The defaults
	// are 500,000 markers, 256 MiB, and 100,000 more starts than ends.
	MaxMarkers       int
	MaxBytes         int64
	MaxOpenIntervals int
}

// A Stream maps input that goes on. It reads no clock: its caller says what
// time it is, and calls Flush several times in each Wait. Each top-level
// interval that was recorded under no span is a trace.
//
// A Stream is not safe for concurrent use.
type Stream struct {
	stream  *mapper.Stream
	batches pdatamap.Batcher
	emit    func(ptrace.Traces)
}

// NewStream returns a Stream that gives its batches to emit, which owns them.
// Any method that adds or flushes may call emit, which must not call back.
func NewStream(opt StreamOptions, emit func(ptrace.Traces)) *Stream {
	s := &Stream{emit: emit}
	s.batches.Emit = func(b *pdatamap.Batch) { emit(b.Traces()) }
	s.stream = mapper.NewStream(mapper.StreamOptions{
		Rules: opt.Rules.list, Wait: opt.Wait, MaxOpen: opt.MaxOpen,
		MaxMarkers: opt.MaxMarkers, MaxBytes: opt.MaxBytes, MaxOpenIntervals: opt.MaxOpenIntervals,
	}, s.batches.Add)
	return s
}

// Add takes a marker that arrives now, and copies what it keeps.
func (s *Stream) Add(m *marker.Marker, now time.Time) {
	s.stream.Add(m, now)
	s.batches.Flush()
}

// AddTraces takes a batch that arrives now, and owns it. Its marker spans are
// held, but for those that repeat a recent one. Its ordinary spans are emitted
// at once, with the instants that have arrived for them as events.
func (s *Stream) AddTraces(td ptrace.Traces, now time.Time) {
	request := pdatamap.Begin(s.stream, td)
	if spans := request.Spans(); spans.SpanCount() > 0 {
		s.emit(spans)
	}
	request.Commit(now, nil)
	s.batches.Flush()
}

// Flush emits what is due at the given time.
func (s *Stream) Flush(now time.Time) {
	s.stream.Flush(now)
	s.batches.Flush()
}

// Close emits all that is held, with open intervals flagged as unfinished.
func (s *Stream) Close() {
	s.stream.Close()
	s.batches.Flush()
}

// Stats accounts for the markers added so far.
func (s *Stream) Stats() Stats { return statsOf(s.stream.Stats()) }
