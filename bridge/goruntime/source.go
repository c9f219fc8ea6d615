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
	reports, omissionReports rate.Sometimes

	// mu is held for a whole reading, but not while its markers are written.
	mu sync.Mutex
	// flight is nil while the source is stopped. Then it only gives spans what is held for them.
	flight       *trace.FlightRecorder
	maxIntervals int
	// monitors counts those that have started it, and not stopped.
	monitors int
	// writing has a channel for each reading whose markers may yet have to be written. It is closed once they are.
	writing []chan struct{}
	memory
	// oldWakers has goroutines that have ended waits, and were created before the window.
	oldWakers recent.Set[int64]
	// holders has, for a trace that a snapshot explained, the traces that held the locks it waited for.
	holders recent.Map[oteltrace.TraceID, []oteltrace.TraceID]
	copier  window.Copier
}

// newSource returns one that is stopped.
func newSource(host snapshothook.Host) *source {
	return &source{
		host:    host,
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
	// isUrgent has open spans read although they are not due.
	isUrgent bool
	// cut is for a hang. It records the markers of open spans so far, with the waits that have not ended.
	cut bool
}

func (c *choice) isSnapshot() bool { return c.traces == nil }

// isRoutine reports whether the choice is of the slow and the kept traces.
func (c *choice) isRoutine() bool { return !c.isSnapshot() && !c.cut }

// An outcome says what is left of a choice.
type outcome struct {
	// at is the Unix time of the reading.
	at int64
	// open has the traces that have open spans, and dueAt is the Unix time at which the first of those is due.
	open  map[oteltrace.TraceID]bool
	dueAt int64
}

// explain never panics, since it runs on goroutines that the program does not know of.
func (s *source) explain(chosen choice) harvest {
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
	return found
}

// read takes the reading's channel for source.writing, and returns those of the earlier ones.
func (s *source) read(chosen choice, written chan struct{}) (found harvest, earlier []chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStopped() && len(s.bookmarks) == 0 {
		return harvest{left: outcome{dueAt: never}}, nil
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

func (s *source) isStopped() bool { return s.flight == nil }

func (s *source) start(flight *trace.FlightRecorder, maxIntervals int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.flight, s.maxIntervals = flight, maxIntervals
	s.monitors++
}

// stop undoes a start. After the last, it reports true, and no reading uses the flight recorder.
func (s *source) stop() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.monitors--; s.monitors == 0 {
		s.flight, s.copier, s.shortfalls = nil, window.Copier{}, nil
	}
	return s.isStopped()
}

// never is the end of a span that is open.
const never = math.MaxInt64
