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
	// progress has the spans that other readings have explained, and those that were open at a snapshot.
	progress recent.Map[record.IDs, progress]
	// started has, for an open span, the goroutines that were started in it and had not exited.
	started recent.Map[record.IDs, []int64]
	// bookmarks has the spans that were open at their last reading.
	bookmarks map[record.IDs]*bookmark
	// outlines has the spans of the window that have had markers.
	outlines map[record.IDs]outline
	// followed has the traces that are read again and again, until their spans have ended.
	followed map[trace.TraceID]bool
	// shortfalls has what the latest readings have left out.
	shortfalls []*shortfall
	// reach is how far back the window went at the last reading, in nanoseconds.
	reach int64
}

// A progress says how far a span has come.
type progress struct {
	// written is the time up to which its markers are in the recorder. A bookmark may hold later ones.
	written int64
	// cutAt is [inside.Span.CutAt], and readUntil the span's.
	cutAt, readUntil int64
}

// A bookmark lets a reading go on with an open span, without going through its earlier events again.
type bookmark struct {
	// at is the time of the reading. from is earlier if what was under way then needs its whole course.
	at, from int64
	// goroutine has started the span, at the time start.
	goroutine, start int64
	// states has what the span's goroutines were doing, as [inside.Tracker.State] gives it.
	states []inside.Event
	held   inside.Held
	// seemedHandedOver was the reading's guess.
	seemedHandedOver bool
}

const (
	rememberedSpans = 64 << 10
	// generation is about how much the window loses at a time.
	generation = int64(time.Second)
	// leastReach stands in for the reach of a window that is young or very short.
	leastReach = 2 * generation
	// bookmarkLife is for a span that was open at a snapshot, and whose trace is not read again.
	bookmarkLife = int64(10 * time.Minute)
)

func newMemory() memory {
	return memory{
		progress:  recent.Map[record.IDs, progress]{Limit: rememberedSpans},
		started:   recent.Map[record.IDs, []int64]{Limit: rememberedSpans},
		bookmarks: map[record.IDs]*bookmark{}, outlines: map[record.IDs]outline{}, reach: leastReach,
	}
}

// dueAt returns when an open span is to be explained, so that the window still has all of it. That is
// within a generation, since a burst of work can shrink a long window to the newest two.
func (m *memory) dueAt(open *span) int64 {
	return open.unexplainedFrom() + min((m.reach-generation)/2, generation)
}

// recall gives a span what is remembered of it.
func (m *memory) recall(s *span) {
	var known progress
	if known, s.wasRead = m.progress.Get(s.IDs()); !s.wasRead {
		lastSnapshot := m.snapshots.lastFor(s.end)
		known = progress{written: lastSnapshot, readUntil: lastSnapshot}
	}
	s.Done, s.CutAt, s.readUntil = known.written, known.cutAt, known.readUntil
	s.resumed = m.bookmarks[s.IDs()]
	if s.resumed != nil {
		s.Done, s.readUntil, s.wasRead = s.resumed.at, s.resumed.at, true
	}
	started, _ := m.started.Get(s.IDs())
	s.Started = slices.Clone(started)
}

// resume gives a target what its bookmark holds. If the window does not go back to that, the wait that was under
// way is cut there. A repeated reading does not cut, since the first may have seen the wait's end.
func (r *reading) resume(s *span) {
	hasGap := s.resumed.at < r.windowStart && r.repeated == nil
	s.Restore(s.resumed.held, hasGap)
	if hasGap {
		s.CutAt = s.resumed.at
	}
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
			if state.Kind == inside.Run { // It may have had a wait before, for another span that is resumed earlier.
				state.Time = s.resumed.at
				all = append(all, state)
				continue
			}
			earliestWait = min(earliestWait, state.Time)
			if state.Time < r.from {
				all = append(all, state)
				isRecalled[state.Goroutine] = true
			}
		}
	}
	isKnownBetter := func(e inside.Event) bool { return e.Earlier && isRecalled[e.Goroutine] }
	return append(slices.DeleteFunc(events, isKnownBetter), all...), earliestWait
}

func (r *reading) noteProgress() {
	for _, s := range r.targets {
		known, isKnown := r.progress.Get(s.IDs())
		if !isKnown {
			known.written = s.Done
		}
		if s.end != never || r.cut {
			known.written = r.until
		}
		if isKnown || s.end == never || !r.isSnapshot() {
			r.progress.Put(s.IDs(), progress{known.written, s.CutAt, r.until})
		}
		if s.end != never {
			delete(r.bookmarks, s.IDs())
		}
		s.Done = r.until
	}
	if r.isStopped() {
		return
	}
	r.reach = max(r.until-r.windowStart, leastReach)
	r.shortfalls = slices.DeleteFunc(r.shortfalls, func(s *shortfall) bool { return s.until < r.windowStart })
	if r.isSnapshot() {
		r.snapshots.add(period{r.windowStart, r.until})
	}
}

func (r *reading) noteBookmark(tracker *inside.Tracker, open *span) {
	b := &bookmark{at: r.until, from: r.settledUntil, goroutine: open.Goroutine, start: open.start}
	b.held, b.seemedHandedOver = tracker.Hold(&open.Span, r.until), open.SeemsHandedOver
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
	r.bookmarks[open.IDs()] = b
	if len(started) > 0 || r.started.Has(open.IDs()) {
		r.started.Put(open.IDs(), started)
	}
}

// followedGoroutines returns those that have started an open span of a followed trace. All their open spans
// are followed too, since one may hand back to another.
func (m *memory) followedGoroutines() map[int64]bool {
	goroutines := map[int64]bool{}
	for ids, b := range m.bookmarks {
		if m.followed[ids.Trace] {
			goroutines[b.goroutine] = true
		}
	}
	return goroutines
}

// dropBookmarks bounds what is held for the traces that nobody follows. A span without its bookmark is
// explained anew from the window, and told what that no longer has.
func (m *memory) dropBookmarks(now int64, limit int) {
	held := 0
	for _, b := range m.bookmarks {
		held += b.held.Len()
	}
	isFollowed := m.followedGoroutines()
	maps.DeleteFunc(m.bookmarks, func(_ record.IDs, b *bookmark) bool {
		return !isFollowed[b.goroutine] && (held > limit || b.at < now-bookmarkLife)
	})
}

// openTraces returns the chosen traces that have open spans.
func (r *reading) openTraces() map[trace.TraceID]bool {
	open := map[trace.TraceID]bool{}
	for _, s := range r.spans {
		if _, isWanted := r.traces[s.Trace]; isWanted && s.end == never {
			open[s.Trace] = true
		}
	}
	return open
}

// nextDue returns the Unix time at which the first open span of some traces is due.
func (r *reading) nextDue(traces map[trace.TraceID]bool) int64 {
	if r.isStopped() { // Only the end of a span calls for a reading.
		return never
	}
	var first int64 = never
	for _, s := range r.spans {
		if s.end == never && traces[s.Trace] {
			first = min(first, r.dueAt(s))
		}
	}
	return first
}
