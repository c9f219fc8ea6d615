package inside

import "github.com/spanmark/spanmark/marker"

// A Tracker follows goroutines and their spans. Times must not go back from one call to the next.
type Tracker struct {
	// yield takes a marker with its span, which is nil for the samples and assists that lie in none.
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
	// gotLockFrom is the turn that ended its last wait for a lock.
	gotLockFrom *turn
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
		w.endedBy = &turn{period: period{0, e.Time}, span: waker.span(), stack: e.Stack}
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
	s := g.span()
	if s == nil || now <= s.Done {
		return
	}
	w := g.waitIn(s, now)
	found := g.findingsIn(s)
	if w.duration() < LongWait {
		if !s.isOwnWork(&w) {
			found.short[w.cause] += w.duration()
		}
		return
	}
	long := w // Only a long wait moves to the heap.
	found.long = append(found.long, &long)
}

// waitIn returns the part of the goroutine's wait that lies in its span, and was not found before.
func (g *goroutine) waitIn(s *Span, now int64) wait {
	w := g.waiting
	w.period = period{max(w.start, s.start), now}
	if w.endedBy != nil && w.duration() >= LongWait {
		if longest := w.endedBy.longestIn(w.period); longest != w.endedBy {
			w.behind = longest
		}
	}
	if s == g.innermost && s.CutAt > w.start {
		w.start, w.isEarlier = s.CutAt, false
	}
	return w
}

// AddAssist takes a time in which a goroutine helped the collector. Call it at a time within that.
func (t *Tracker) AddAssist(goroutine, start, end int64) {
	switch g := t.goroutines[goroutine]; {
	case g == nil || g.innermost == nil:
		t.yield(assistMarker(goroutine, period{start, end}), nil)
	case end > g.innermost.Done:
		g.innermost.own.assists = append(g.innermost.own.assists, period{start, end})
	}
}

func (g *goroutine) addSample(e Event) {
	if e.Stack == nil {
		return
	}
	one := samples{first: e.Time, last: e.Time, goroutine: g.id, count: 1}
	switch s := g.span(); {
	case s == nil:
		g.outside.addSamples(e.Stack.Text, one)
		g.lastOutside = e.Time
	case e.Time > s.Done:
		g.findingsIn(s).addSamples(e.Stack.Text, one)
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
