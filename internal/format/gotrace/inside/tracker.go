package inside

import (
	"maps"
	"slices"

	"github.com/spanmark/spanmark/marker"
)

// A Tracker follows goroutines and their spans. Times must not go back from one call to the next.
type Tracker struct {
	// yield takes a marker with its span, which is nil for the samples that lie in none.
	yield      func(m marker.Marker, under *Span)
	goroutines map[int64]*goroutine
	// adopted has the spans in which goroutines were started before the first event.
	adopted map[int64]*Span
}

type goroutine struct {
	id int64
	// innermost is the latest open span that it started, and startedIn the one in which it was started.
	innermost, startedIn *Span
	// waiting is in use while isWaiting.
	waiting   wait
	isWaiting bool
	hasExited bool
	// gotLockFrom is the hold that ended its last wait for a lock.
	gotLockFrom *hold
	// outside has its samples in no span, and lastOutside the time of the last.
	outside     findings
	lastOutside int64
}

// NewTracker returns a tracker that yields a span's markers when the span closes.
func NewTracker(yield func(m marker.Marker, under *Span)) *Tracker {
	return &Tracker{yield: yield, goroutines: map[int64]*goroutine{}, adopted: map[int64]*Span{}}
}

func (t *Tracker) goroutine(id int64) *goroutine {
	g := t.goroutines[id]
	if g == nil {
		g = &goroutine{id: id, startedIn: t.adopted[id]}
		t.goroutines[id] = g
	}
	return g
}

// span returns the one that the goroutine's time belongs to now, or nil.
func (g *goroutine) span() *Span {
	if g.startedIn != nil && g.startedIn.isClosed {
		g.startedIn = nil
	}
	if g.innermost != nil {
		return g.innermost
	}
	return g.startedIn
}

// findingsIn returns where the goroutine's doings in its current span go.
func (g *goroutine) findingsIn(s *Span) *findings {
	if s == g.innermost {
		return &s.own
	}
	return &s.background
}

// Add takes an event.
func (t *Tracker) Add(e Event) {
	g := t.goroutine(e.Goroutine)
	switch e.Kind {
	case Create:
		t.create(g, e)
		g.beginWait(e)
	case Stop:
		g.endWait(e.Time)
		g.beginWait(e)
	case Wake:
		t.wake(g, e)
	case Run:
		g.endWait(e.Time)
	case Sample:
		g.addSample(e)
	case Exit:
		t.yieldOutside(g)
		g.isWaiting, g.hasExited = false, true
		t.forgetIfIdle(g)
	}
}

func (t *Tracker) create(g *goroutine, e Event) {
	isAdopted := g.startedIn != nil // Its creator may have exited, and so not be adopted too.
	if isAdopted || e.By == 0 || e.Stack != nil && e.Stack.isShared {
		return
	}
	g.startedIn = t.goroutine(e.By).span()
	if g.startedIn != nil {
		g.startedIn.Started = append(g.startedIn.Started, g.id)
	}
}

func (t *Tracker) forgetIfIdle(g *goroutine) {
	if g.hasExited && g.innermost == nil {
		delete(t.goroutines, g.id)
	}
}

func (g *goroutine) beginWait(e Event) {
	g.isWaiting = true
	g.waiting = wait{goroutine: g.id, cause: e.Cause, stack: e.Stack, isEarlier: e.Earlier}
	g.waiting.period = period{e.Time, never}
	if e.Cause == Unknown && e.Stack != nil {
		g.waiting.cause = e.Stack.cause
	}
}

func (t *Tracker) wake(g *goroutine, e Event) {
	w := &g.waiting
	if g.isWaiting && w.cause == Processor {
		return // It was only held up, as the collector does to scan its stack.
	}
	unlocks := e.Stack != nil && e.Stack.Unlocks
	if g.isWaiting && w.cause == Unknown && unlocks {
		w.cause = Lock
	}
	if e.By != 0 && (unlocks || g.isWaiting && w.cause.canBeEndedByAGoroutine()) {
		waker := t.goroutine(e.By)
		w.endedBy = &hold{period: period{0, e.Time}, span: waker.span(), stack: e.Stack}
		if unlocks {
			w.endedBy.queueBehind(waker.gotLockFrom)
			g.gotLockFrom = w.endedBy
		}
	}
	if !g.isWaiting {
		return
	}
	g.endWait(e.Time)
	g.beginWait(Event{Time: e.Time, Cause: Processor, Stack: w.stack})
}

func (g *goroutine) endWait(now int64) {
	if !g.isWaiting {
		return
	}
	g.isWaiting = false
	w, s := g.waiting, g.span()
	if s == nil || now <= s.Done {
		return
	}
	w.period = period{max(w.start, s.start), now}
	found := g.findingsIn(s)
	if w.duration() < LongWait {
		if !s.isOwnWork(&w) {
			found.short[w.cause] += w.duration()
		}
		return
	}
	if w.endedBy != nil {
		if longest := w.endedBy.longestIn(w.period); longest != w.endedBy {
			w.behind = longest
		}
	}
	long := w // Only a long wait moves to the heap.
	found.long = append(found.long, &long)
}

func (g *goroutine) addSample(e Event) {
	if e.Stack == nil {
		return
	}
	one := samples{first: e.Time, goroutine: g.id, count: 1}
	switch s := g.span(); {
	case s == nil:
		g.outside.addSamples(e.Stack.Text, one)
		g.lastOutside = e.Time
	case e.Time > s.Done:
		g.findingsIn(s).addSamples(e.Stack.Text, one)
	}
}

// Open starts a span.
func (t *Tracker) Open(s *Span, now int64) {
	g := t.goroutine(s.Goroutine)
	s.start, s.outer = now, g.innermost
	if s.outer != nil {
		s.outer.inner = s
	}
	g.innermost = s
	if s.Parent != nil {
		s.Parent.noteChildOpened(now)
	}
}

// Close ends a span, and yields its markers. If another goroutine ended it, it was handed over, and
// what its first goroutine did meanwhile belongs to the span around it there.
func (t *Tracker) Close(s *Span, now int64, endedElsewhere bool) {
	g := t.goroutine(s.Goroutine)
	for inner := s.inner; inner != nil && inner.MayBeHandedOver; inner = inner.inner {
		inner.handBack(s, now)
	}
	if endedElsewhere {
		s.handBack(s.outer, now)
	}
	g.remove(s)
	t.forgetIfIdle(g)
	if s.Parent != nil {
		s.Parent.noteChildClosed(now)
	}
	t.yieldAll(s, now)
	s.isClosed = true
}

// handBack gives a span around s, which may be nil, what their goroutine did up to now and that has not had.
func (s *Span) handBack(outer *Span, now int64) {
	switch {
	case outer != nil && outer.Done <= s.Done:
		s.own.moveTo(&outer.own, 0)
	case outer != nil && outer.Done < now:
		s.own.moveTo(&outer.own, outer.Done)
	default:
		s.own = findings{}
	}
}

func (g *goroutine) remove(s *Span) {
	if s.outer != nil {
		s.outer.inner = s.inner
	}
	if s.inner != nil {
		s.inner.outer = s.outer
	} else {
		g.innermost = s.outer
	}
	s.outer, s.inner = nil, nil
}

// Finish yields the markers of the spans that are still open. With cut, the waits that have not
// ended are among them, as far as they have come.
func (t *Tracker) Finish(now int64, cut bool) {
	ids := slices.Sorted(maps.Keys(t.goroutines))
	for _, id := range ids {
		// A goroutine that a span started may well be idle, so only an end shows that its wait mattered.
		if g := t.goroutines[id]; cut && g.innermost != nil && g.isWaiting {
			g.waiting.isOngoing = true
			g.endWait(now)
			g.isWaiting = true // That is still its state.
		}
	}
	for _, id := range ids {
		g := t.goroutines[id]
		for s := g.innermost; s != nil; s = s.outer {
			t.yieldAll(s, now)
		}
		t.yieldOutside(g)
	}
}

// State returns an event that puts a goroutine in the state which it has now: the start of its wait, or else
// a Run. It reports false for one that has exited, or has had no event.
func (t *Tracker) State(goroutine int64) (Event, bool) {
	g := t.goroutines[goroutine]
	if g == nil || g.hasExited {
		return Event{}, false
	}
	if !g.isWaiting {
		return Event{Goroutine: g.id, Kind: Run}, true
	}
	w := &g.waiting
	return Event{Time: w.start, Goroutine: g.id, Kind: Stop, Cause: w.cause, Stack: w.stack, Earlier: w.isEarlier}, true
}

// Adopt takes a span whose Started is from an earlier part of the trace. Call it before any event.
func (t *Tracker) Adopt(s *Span) {
	for _, goroutine := range s.Started {
		t.adopted[goroutine] = s
	}
}
