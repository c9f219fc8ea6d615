package goruntime

import (
	"fmt"
	"math"
	"runtime/trace"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	oteltrace "go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// A source reads the execution trace, and records what it says about spans. The flight recorder
// yields its whole window each time, so a source remembers how far it has come for each span.
type source struct {
	host                     snapshothook.Host
	flight                   *trace.FlightRecorder
	maxIntervals             int
	reports, omissionReports rate.Sometimes

	// mu is held for a whole reading, but not while its markers are written.
	mu        sync.Mutex
	isStopped bool
	// lastSnapshot is the Unix time up to which a snapshot has given the buffer the markers of all spans.
	lastSnapshot int64
	// written has, by their digests, the markers that later snapshots gave it of the spans that had ended.
	written map[uint64]writtenMarker
	// held has the markers that snapshots found in open spans, and that the buffer had no room for.
	held []snapshothook.Marker
	// progress has the spans that were explained since.
	progress recent.Map[record.IDs, progress]
	// waiting has the waits that goroutines of open spans were last seen in.
	waiting map[int64]seenWait
	// holders has, for a trace that a snapshot explained, the traces that held the locks it waited for.
	holders recent.Map[oteltrace.TraceID, []oteltrace.TraceID]
	// reach is how far back the window went at the last reading, in nanoseconds.
	reach  int64
	copier window.Copier
}

// A progress has a span's Done and CutAt, as [inside.Span] has them.
type progress struct{ done, cutAt int64 }

// A seenWait is a wait that had not ended at some time.
type seenWait struct {
	began inside.Event
	at    int64
}

const (
	rememberedSpans = 64 << 10
	// leastReach is two generations of the trace, which is what a busy program's window has.
	leastReach = int64(2 * time.Second)
)

func newSource(host snapshothook.Host, flight *trace.FlightRecorder, maxIntervals int) *source {
	return &source{
		host: host, flight: flight, maxIntervals: maxIntervals,
		reports: rate.Sometimes{Interval: time.Minute}, omissionReports: rate.Sometimes{Interval: time.Minute},
		progress: recent.Map[record.IDs, progress]{Limit: rememberedSpans},
		holders:  recent.Map[oteltrace.TraceID, []oteltrace.TraceID]{Limit: rememberedWaiters},
		waiting:  map[int64]seenWait{}, written: map[uint64]writtenMarker{}, reach: leastReach,
	}
}

// A choice says which spans to explain.
type choice struct {
	// traces is nil for a snapshot, which explains all spans.
	traces map[oteltrace.TraceID]keep.Reason
	// since is a Unix time. Spans that ended before it may be left out.
	since int64
	// cut includes all open spans, with the waits that have not ended. Without it, an open span is
	// explained only when the window is about to lose some of its time.
	cut bool
}

func (c *choice) isSnapshot() bool { return c.traces == nil }

// An outcome says what is left of a choice.
type outcome struct {
	// open has the traces that have open spans, and dueAt is the Unix time at which the first of those is due.
	open  map[oteltrace.TraceID]bool
	dueAt int64
	// forSnapshot has the markers that a snapshot has found, and the buffer does not get.
	forSnapshot []snapshothook.Marker
}

// explain never panics, since it runs on goroutines that the program does not know of.
func (s *source) explain(chosen choice) outcome {
	defer func() {
		if cause := recover(); cause != nil {
			s.report(fmt.Errorf("%v", cause))
		}
	}()
	r := &reading{source: s, choice: chosen, spans: map[record.IDs]*span{}}
	left := r.runLocked()
	// In a blocking buffer these can wait for the keeper, which may be waiting for the lock.
	for _, m := range r.toWrite {
		s.host.Write(m)
	}
	s.host.WriteLater(r.toWriteLater)
	for _, h := range r.toKeep {
		s.host.KeepHolder(h.holder, h.waiter)
	}
	return left
}

func (r *reading) runLocked() (left outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isStopped {
		return left
	}
	r.until = clock.Now().Unix()
	r.report(r.run())
	return r.outcome()
}

func (s *source) report(err error) {
	if err == nil {
		return
	}
	s.reports.Do(func() {
		// The handler may take a snapshot.
		go otel.Handle(fmt.Errorf("spanmark: spans lack their waits and pauses: reading the execution trace: %w", err))
	})
}

// stop waits for a reading, and has no other begin.
func (s *source) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isStopped, s.copier, s.held = true, window.Copier{}, nil
}

// never is the end of a span that is open.
const never = math.MaxInt64
