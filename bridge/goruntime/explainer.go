package goruntime

import (
	"fmt"
	"maps"
	rtrace "runtime/trace"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
)

// An explainer decides when the source reads for the traces that matter.
type explainer struct {
	source  *source
	reports rate.Sometimes
	// timer asks the recorder to call Explain. Unasked, the recorder may wait a whole export interval.
	timer *time.Timer

	// mu guards the rest, and is never held for long, since a span's End may take it.
	mu sync.Mutex
	// fresh has the traces that were named since the last reading. followed has those that had open spans then.
	fresh    wanted
	followed map[trace.TraceID]keep.Reason
	// since is the earliest time from which the spans of those traces are asked for.
	since int64
	// dueAt is the Unix time at which a followed trace needs a reading.
	dueAt  int64
	budget budget
	pace   pace
}

type pace int

const (
	steady pace = iota
	// hurried ignores the budget, since no later call of Explain can be counted on.
	hurried
	// stopped asks for no calls, since only the end of a span has anything for it.
	stopped
)

var _ snapshothook.Explainer = (*explainer)(nil)

// The next call of Explain comes after a time between these.
const (
	shortestRest = 100 * time.Millisecond
	longestRest  = time.Second
)

// newExplainer takes a function that has the recorder call Explain.
func newExplainer(s *source, askForCall func()) *explainer {
	return &explainer{
		source: s, reports: rate.Sometimes{Interval: time.Minute}, timer: time.AfterFunc(longestRest, askForCall),
		fresh: newWanted(), since: never, dueAt: never,
		budget: budget{left: budgetBurst, at: time.Now()},
	}
}

// attachExplainer has a recorder's explainer read a flight recorder. A recorder keeps its explainer from one monitor
// to the next, since that holds the waits of open spans, and knows what not to repeat.
func attachExplainer(hooks *snapshothook.List, flight *rtrace.FlightRecorder, maxIntervals int) *explainer {
	e, hasOne := hooks.Explainer().(*explainer)
	if !hasOne {
		e = newExplainer(newSource(hooks.Host), func() { hooks.Host.CatchUp(longestRest) })
	}
	e.source.start(flight, maxIntervals)
	e.setPace(steady)
	hooks.SetExplainer(e)
	e.setTimer()
	return e
}

// stopPatience bounds the wait for a recorder whose buffer blocks.
const stopPatience = 10 * time.Second

// stop explains all that is wanted, and then leaves the flight recorder alone.
func (e *explainer) stop() {
	e.Hurry()
	for range 2 { // The first pass keeps the holders of locks, and the second explains those.
		if !e.source.host.CatchUp(stopPatience) {
			e.source.report(fmt.Errorf("the recorder did not catch up within %v of Stop", stopPatience))
			break
		}
	}
	if e.source.stop() {
		e.setPace(stopped)
	} else {
		e.setPace(steady)
	}
}

func (e *explainer) Hurry() { e.setPace(hurried) }

func (e *explainer) IsHurried() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pace == hurried
}

func (e *explainer) setPace(p pace) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.pace = p
}

func (e *explainer) Want(traceID trace.TraceID, reason keep.Reason, since int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fresh.add(traceID, reason)
	e.since = min(e.since, since)
}

func (e *explainer) Explain() {
	defer e.setTimer()
	due := e.takeDue()
	traces := due.traces
	if len(traces) == 0 {
		return
	}
	began := time.Now()
	left := e.source.explain(due).left
	maps.DeleteFunc(traces, func(traceID trace.TraceID, _ keep.Reason) bool { return !left.open[traceID] })

	e.mu.Lock()
	defer e.mu.Unlock()
	e.budget.left -= time.Since(began)
	e.followed, e.dueAt = traces, left.dueAt
	if len(traces) > 0 { // Nobody names a sampled span that ends in time.
		e.since = min(e.since, left.at)
	}
}

func (e *explainer) setTimer() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.pace == stopped {
		return
	}
	untilDue := time.Duration(e.dueAt - clock.Now().Unix())
	e.timer.Reset(min(max(untilDue, shortestRest), longestRest))
}

// takeDue returns the traces to read for, if a reading is called for and the budget has room.
// Otherwise they wait for the next call, and their markers then follow their spans.
func (e *explainer) takeDue() choice {
	e.mu.Lock()
	defer e.mu.Unlock()
	isDue := !e.fresh.isEmpty() || clock.Now().Unix() >= e.dueAt
	if e.pace != hurried && (!isDue || !e.budget.hasRoom()) {
		return choice{}
	}
	for traceID, reason := range e.followed {
		e.fresh.add(traceID, reason)
	}
	due := choice{traces: e.fresh.traces, since: e.since, isUrgent: e.pace == hurried}
	e.reportLeftOut(e.fresh.leftOut)
	e.fresh, e.followed = newWanted(), nil
	e.since, e.dueAt = never, never
	return due
}

func (e *explainer) reportLeftOut(traces int) {
	if traces == 0 {
		return
	}
	e.reports.Do(func() {
		// The handler may end a span, which takes the lock.
		go otel.Handle(fmt.Errorf("spanmark: up to %d traces lack their waits and pauses, "+
			"since too many were slow or kept at once; a snapshot explains all", traces))
	})
}

// ExplainHangs gives no reason, so the markers go with a trace only if that is sampled or kept.
func (e *explainer) ExplainHangs(hung []trace.TraceID) {
	traces := map[trace.TraceID]keep.Reason{}
	for _, traceID := range hung {
		traces[traceID] = keep.NotKept
	}
	at := e.source.explain(choice{traces: traces, cut: true}).left.at
	for _, traceID := range hung { // The rest of their waits is to follow.
		e.Want(traceID, keep.NotKept, at)
	}
}

func (e *explainer) ExplainAll() []ring.Pending { return e.source.explain(choice{}).provisional }

// A budget is the time that readings may take. That is measured on the wall, and so is no less than their CPU time.
type budget struct {
	left time.Duration
	// at is when left was last topped up.
	at time.Time
}

const (
	// Readings take at most one part in budgetShare of the time, and budgetBurst at once.
	budgetShare = 10
	budgetBurst = 2 * time.Second
)

func (b *budget) hasRoom() bool {
	now := time.Now()
	b.left, b.at = min(b.left+now.Sub(b.at)/budgetShare, budgetBurst), now
	return b.left > 0
}
