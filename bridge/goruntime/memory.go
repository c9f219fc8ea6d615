package goruntime

import (
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recent"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A memory has what later readings must not repeat, and what the window may no longer tell them.
type memory struct {
	// snapshots has the periods in which snapshots have explained all spans.
	snapshots coverage
	// progress has the spans that other readings have explained.
	progress recent.Map[record.IDs, progress]
	// started has, for an open span, the goroutines that were started in it and had not exited.
	started recent.Map[record.IDs, []int64]
	// waiting has the waits that those goroutines and the span's own were last seen in.
	waiting map[int64]seenWait
	// shortfalls has what the latest readings have left out.
	shortfalls []*shortfall
	// reach is how far back the window went at the last reading, in nanoseconds.
	reach int64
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
	// generation is about how much the window loses at a time.
	generation = int64(time.Second)
	// leastReach is what a busy program's window has.
	leastReach = 2 * generation
)

func newMemory() memory {
	return memory{
		progress: recent.Map[record.IDs, progress]{Limit: rememberedSpans},
		started:  recent.Map[record.IDs, []int64]{Limit: rememberedSpans},
		waiting:  map[int64]seenWait{}, reach: leastReach,
	}
}

func (m *memory) progressOf(s *span) (done, cutAt int64) {
	known, _ := m.progress.Get(s.ids())
	lastSnapshot := m.snapshots.lastFor(s.end)
	return max(known.done, lastSnapshot), max(known.cutAt, lastSnapshot)
}

// dueAt returns when an open span has to be explained, so that the window has lost none of it.
// That holds even if the window has just lost a generation, and then fills twice as quickly.
func (m *memory) dueAt(open *span) int64 { return open.unexplainedFrom() + (m.reach-generation)/2 }

// recallWaits gives the waits that are older than the window the starts that an earlier reading saw.
// It returns the earliest start, or else never.
func (m *memory) recallWaits(events []inside.Event, windowStart int64) (earliest int64) {
	earliest = never
	for i, e := range events {
		if !e.Earlier {
			continue
		}
		if seen := m.waiting[e.Goroutine]; seen.at >= windowStart && seen.began.Time < windowStart {
			events[i] = seen.began
			earliest = min(earliest, seen.began.Time)
		}
	}
	return earliest
}

// recallStarted gives the targets that are older than the window the goroutines that were started in them.
func (r *reading) recallStarted() {
	for _, s := range r.targets {
		if s.start < r.windowStart {
			s.started, _ = r.started.Get(s.ids())
		}
	}
}

func (r *reading) noteProgress(tracker *inside.Tracker) {
	r.reach = max(r.until-r.windowStart, leastReach)
	maps.DeleteFunc(r.waiting, func(_ int64, w seenWait) bool { return w.at < r.windowStart })
	r.shortfalls = slices.DeleteFunc(r.shortfalls, func(s *shortfall) bool { return s.until < r.windowStart })
	started := map[*inside.Span][]int64{}
	for goroutine, in := range tracker.Started() {
		started[in] = append(started[in], goroutine)
	}
	for _, s := range r.targets {
		s.Done = r.until
		if r.cut {
			s.CutAt = r.until
		}
		if !r.isSnapshot() {
			r.progress.Put(s.ids(), progress{s.Done, s.CutAt})
		}
		if s.end == never {
			r.noteGoroutines(tracker, s, started[&s.Span])
		}
	}
	if r.isSnapshot() {
		r.snapshots.add(period{r.windowStart, r.until})
	}
}

func (r *reading) noteGoroutines(tracker *inside.Tracker, open *span, started []int64) {
	if len(started) > 0 || r.started.Has(open.ids()) {
		r.started.Put(open.ids(), started)
	}
	for _, goroutine := range append([]int64{open.Goroutine}, started...) {
		if began, isWaiting := tracker.Waiting(goroutine); isWaiting {
			r.waiting[goroutine] = seenWait{began, r.until}
		}
	}
}

func (r *reading) outcome() outcome {
	left := outcome{open: map[trace.TraceID]bool{}, dueAt: never}
	for _, s := range r.spans {
		if _, isWanted := r.traces[s.Trace]; isWanted && s.end == never {
			left.open[s.Trace] = true
			left.dueAt = min(left.dueAt, r.dueAt(s))
		}
	}
	return left
}
