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
	// bookmarks has the spans that were open at their last reading.
	bookmarks map[record.IDs]*bookmark
	// shortfalls has what the latest readings have left out.
	shortfalls []*shortfall
	// reach is how far back the window went at the last reading, in nanoseconds.
	reach int64
}

// A progress has a span's Done and CutAt, as [inside.Span] has them.
type progress struct{ done, cutAt int64 }

// A bookmark lets a reading go on with an open span, without going through its earlier events again.
type bookmark struct {
	// at is the time of the reading. from is earlier if what was under way then needs its whole course.
	at, from int64
	// states has what the span's goroutines were doing, as [inside.Tracker.State] gives it.
	states []inside.Event
	held   inside.Held
}

// isSpent reports whether a bookmark is of no more use. What it holds waits for long, since the budget can delay
// its span's next reading. That never comes if the ring has lost the span.
func (b *bookmark) isSpent(windowStart int64) bool {
	if b.held.IsEmpty() {
		return b.at < windowStart
	}
	return b.at < windowStart-int64(10*time.Minute)
}

const (
	rememberedSpans = 64 << 10
	// generation is about how much the window loses at a time.
	generation = int64(time.Second)
	// leastReach stands in for the reach of a window that is young or very short.
	leastReach = 2 * generation
)

func newMemory() memory {
	return memory{
		progress:  recent.Map[record.IDs, progress]{Limit: rememberedSpans},
		started:   recent.Map[record.IDs, []int64]{Limit: rememberedSpans},
		bookmarks: map[record.IDs]*bookmark{}, reach: leastReach,
	}
}

// dueAt returns when an open span is to be explained, so that the window still has all of it. That is
// within a generation, since a burst of work can shrink a long window to the newest two.
func (m *memory) dueAt(open *span) int64 {
	return open.unexplainedFrom() + min((m.reach-generation)/2, generation)
}

// recall gives a span what is remembered of it.
func (m *memory) recall(s *span) {
	known, _ := m.progress.Get(s.ids())
	lastSnapshot := m.snapshots.lastFor(s.end)
	s.Done, s.CutAt = max(known.done, lastSnapshot), max(known.cutAt, lastSnapshot)
	s.resumed = m.bookmarks[s.ids()]
	if s.resumed != nil {
		s.Done = max(s.Done, s.resumed.at)
	}
	started, _ := m.started.Get(s.ids())
	s.Started = slices.Clone(started)
}

// withRecalledStates adds what the goroutines of resumed targets were doing before the reading's events begin.
// It also returns the start of the earliest wait among those, or else never.
func (r *reading) withRecalledStates(events []inside.Event) (all []inside.Event, earliestWait int64) {
	earliestWait = never
	isRecalled := map[int64]bool{}
	for _, s := range r.targets {
		if s.resumed == nil || s.resumed.at < r.windowStart {
			continue
		}
		for _, state := range s.resumed.states {
			if state.Kind == inside.Run {
				state.Time = r.from - 1
			} else {
				earliestWait = min(earliestWait, state.Time)
			}
			if state.Time < r.from {
				all = append(all, state)
				isRecalled[state.Goroutine] = true
			}
		}
	}
	isKnownBetter := func(e inside.Event) bool { return e.Earlier && isRecalled[e.Goroutine] }
	return append(slices.DeleteFunc(events, isKnownBetter), all...), earliestWait
}

func (r *reading) noteProgress(tracker *inside.Tracker) {
	r.reach = max(r.until-r.windowStart, leastReach)
	maps.DeleteFunc(r.bookmarks, func(_ record.IDs, b *bookmark) bool { return b.isSpent(r.windowStart) })
	r.shortfalls = slices.DeleteFunc(r.shortfalls, func(s *shortfall) bool { return s.until < r.windowStart })
	for _, s := range r.targets {
		s.Done = r.until
		if r.cut {
			s.CutAt = r.until
		}
		if !r.isSnapshot() {
			r.progress.Put(s.ids(), progress{s.Done, s.CutAt})
		}
		if s.end == never {
			r.noteBookmark(tracker, s)
		} else {
			delete(r.bookmarks, s.ids())
		}
	}
	if r.isSnapshot() {
		r.snapshots.add(period{r.windowStart, r.until})
	}
}

func (r *reading) noteBookmark(tracker *inside.Tracker, open *span) {
	b := &bookmark{at: r.until, from: r.settledUntil, held: open.Hold()}
	var started []int64
	for _, goroutine := range append([]int64{open.Goroutine}, open.Started...) {
		state, isAlive := tracker.State(goroutine)
		if !isAlive {
			continue
		}
		b.states = append(b.states, state)
		if state.Cause == inside.Lock { // Who is ahead in the queue shows only in the whole of the wait.
			b.from = min(b.from, max(state.Time, open.start))
		}
		if goroutine != open.Goroutine {
			started = append(started, goroutine)
		}
	}
	r.bookmarks[open.ids()] = b
	if len(started) > 0 || r.started.Has(open.ids()) {
		r.started.Put(open.ids(), started)
	}
}

// tracesWithHeld returns the traces of the open spans for which anything is held.
func (m *memory) tracesWithHeld() (traces []trace.TraceID) {
	for ids, b := range m.bookmarks {
		if !b.held.IsEmpty() {
			traces = append(traces, ids.Trace)
		}
	}
	return traces
}

func (r *reading) outcome() outcome {
	left := outcome{at: r.until, open: map[trace.TraceID]bool{}, dueAt: never}
	for _, s := range r.spans {
		if _, isWanted := r.traces[s.Trace]; isWanted && s.end == never {
			left.open[s.Trace] = true
			left.dueAt = min(left.dueAt, r.dueAt(s))
		}
	}
	return left
}
