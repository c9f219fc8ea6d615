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

	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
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
	memory
	// oldWakers has goroutines that have ended waits, and were created before the window.
	oldWakers recent.Set[int64]
	// holders has, for a trace that a snapshot explained, the traces that held the locks it waited for.
	holders recent.Map[oteltrace.TraceID, []oteltrace.TraceID]
	copier  window.Copier
}

func newSource(host snapshothook.Host, flight *trace.FlightRecorder, maxIntervals int) *source {
	return &source{
		host: host, flight: flight, maxIntervals: maxIntervals,
		reports: rate.Sometimes{Interval: time.Minute}, omissionReports: rate.Sometimes{Interval: time.Minute},
		memory:    newMemory(),
		oldWakers: recent.Set[int64]{Limit: rememberedWakers},
		holders:   recent.Map[oteltrace.TraceID, []oteltrace.TraceID]{Limit: rememberedWaiters},
	}
}

// A choice says which spans to explain.
type choice struct {
	// traces is nil for a snapshot, which explains all spans.
	traces map[oteltrace.TraceID]keep.Reason
	// since is a Unix time. Spans that ended before it may be left out.
	since int64
	// cut gives open spans their markers so far, with the waits that have not ended.
	cut bool
}

func (c *choice) isSnapshot() bool { return c.traces == nil }

// An outcome says what is left of a choice.
type outcome struct {
	// at is the Unix time of the reading.
	at int64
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
	written := make(chan struct{})
	defer close(written)
	found, earlier := s.read(chosen, written)
	found.write(s.host)
	if chosen.isSnapshot() {
		for _, written := range earlier {
			<-written // The snapshot needs what those readings have found.
		}
	}
	return found.left
}

// read takes the reading's channel for source.writing, and returns those of the earlier ones.
func (s *source) read(chosen choice, written chan struct{}) (found harvest, earlier []chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStopped {
		return found, nil
	}
	s.writing = slices.DeleteFunc(s.writing, isClosed)
	earlier = slices.Clone(s.writing)
	s.writing = append(s.writing, written)

	r := s.newReading(chosen, clock.Now().Unix())
	r.run()
	return r.harvest, earlier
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

// cutOpen explains some traces as far as they have come. The markers go with a trace if that is sampled or kept.
func (s *source) cutOpen(traceIDs []oteltrace.TraceID) {
	traces := map[oteltrace.TraceID]keep.Reason{}
	for _, traceID := range traceIDs {
		traces[traceID] = keep.NotKept
	}
	s.explain(choice{traces: traces, cut: true})
}

// stop gives open spans what is held for them, and has no other reading begin.
func (s *source) stop() {
	s.mu.Lock()
	unfinished := s.tracesWithHeld()
	s.mu.Unlock()
	if len(unfinished) > 0 {
		s.cutOpen(unfinished)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isStopped, s.copier, s.memory = true, window.Copier{}, memory{}
}

// never is the end of a span that is open.
const never = math.MaxInt64
