package goruntime

import (
	"fmt"
	"math"
	"runtime/trace"
	"slices"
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
	// writing has a channel for each reading whose markers may yet have to be written. It is closed once they are.
	writing []chan struct{}
	// snapshots has the periods in which snapshots have explained all spans.
	snapshots coverage
	// progress has the spans that other readings have explained.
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
		waiting:  map[int64]seenWait{}, reach: leastReach,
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
}

// explain never panics, since it runs on goroutines that the program does not know of.
func (s *source) explain(chosen choice) outcome {
	defer func() {
		if cause := recover(); cause != nil {
			s.report(fmt.Errorf("%v", cause))
		}
	}()
	r := &reading{source: s, choice: chosen, spans: map[record.IDs]*span{}}
	written := make(chan struct{})
	defer close(written)
	left, earlier := r.runLocked(written)
	r.write()
	if chosen.isSnapshot() {
		for _, written := range earlier {
			<-written // The snapshot needs what those readings have found.
		}
	}
	return left
}

// runLocked takes the reading's channel for source.writing, and returns those of the earlier ones.
func (r *reading) runLocked(written chan struct{}) (left outcome, earlier []chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isStopped {
		return left, nil
	}
	r.writing = slices.DeleteFunc(r.writing, isClosed)
	earlier = slices.Clone(r.writing)
	r.writing = append(r.writing, written)

	r.until = clock.Now().Unix()
	r.report(r.run())
	return r.outcome(), earlier
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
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
	s.isStopped, s.copier = true, window.Copier{}
}

// never is the end of a span that is open.
const never = math.MaxInt64
