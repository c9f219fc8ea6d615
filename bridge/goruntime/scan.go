package goruntime

import (
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// findings are what the window has on a reading's targets.
type findings struct {
	// events are in order.
	events []inside.Event
	ranges []window.Range
}

// scan picks the events that bear on the targets, and adds the spans that those events touch.
func (r *reading) scan(w *window.Window) (findings, error) {
	busy := r.busyPeriods()
	query := window.Query{From: r.from, Until: r.lastOfNote(), Goroutines: map[int64]bool{}, AllRanges: r.isSnapshot()}
	for goroutine := range busy {
		query.Goroutines[goroutine] = true
	}
	result, err := w.Scan(query)
	if err == nil && addStarted(query.Goroutines, busy, result.Creations) {
		result, err = w.Scan(query)
	}
	if err != nil {
		return findings{}, err
	}

	result.Events = withoutNeedlessUnlocks(result.Events, query.Goroutines)
	involved := r.involvedGoroutines(query.Goroutines, result)
	events := slices.DeleteFunc(result.Events, func(e inside.Event) bool {
		return e.Kind == inside.Sample && !involved[e.Goroutine]
	})
	for _, e := range result.Creations {
		if involved[e.Goroutine] {
			if !query.Goroutines[e.Goroutine] { // Its next step is not known, so it must not be left waiting.
				events = append(events, inside.Event{Time: e.Time, Goroutine: e.Goroutine, Kind: inside.Run})
			}
			events = append(events, e)
		}
	}
	r.recallWaits(events, w.Start())
	window.Sort(events)

	r.host.VisitSpans(r.from, func(s record.Span) {
		if s.End() != 0 && s.End() < query.From || s.Start() > query.Until {
			return
		}
		_, isWanted := r.traces[s.IDs().Trace]
		if (isWanted || involved[s.Goroutine()]) && r.spans[s.IDs()] == nil {
			r.note(s)
		}
	})
	return findings{events, result.Ranges()}, nil
}

// withoutNeedlessUnlocks drops the wakes by which locks went to other goroutines, if no queried goroutine
// waited for a lock. On a busy server those wakes would involve nearly every span of that time.
func withoutNeedlessUnlocks(events []inside.Event, queried map[int64]bool) []inside.Event {
	endsOwnWait := func(e inside.Event) bool {
		return e.Kind == inside.Wake && e.Stack != nil && e.Stack.Unlocks && queried[e.Goroutine]
	}
	if slices.ContainsFunc(events, endsOwnWait) {
		return events
	}
	wakesOther := func(e inside.Event) bool { return e.Kind == inside.Wake && !queried[e.Goroutine] }
	return slices.DeleteFunc(events, wakesOther)
}

// lastOfNote returns the time after which no event bears on a target.
func (r *reading) lastOfNote() int64 {
	// An assist or a pause can go on past the end of a span that another goroutine ends.
	const margin = int64(10 * time.Millisecond)
	if r.isSnapshot() {
		return r.until
	}
	var lastEnd int64
	for _, s := range r.targets {
		lastEnd = max(lastEnd, s.end)
	}
	return min(lastEnd, r.until-margin) + margin
}

// A period is a time from start to end.
type period struct{ start, end int64 }

// busyPeriods returns for each goroutine the time that its targets cover. Those that are too
// short for a wait are left out, which in most programs is nearly all.
func (r *reading) busyPeriods() map[int64]period {
	busy := map[int64]period{}
	for _, s := range r.targets {
		if min(s.end, r.until)-s.start < inside.LongWait {
			continue
		}
		p, isKnown := busy[s.Goroutine]
		if !isKnown {
			p = period{s.start, s.end}
		}
		busy[s.Goroutine] = period{min(p.start, s.start), max(p.end, s.end)}
	}
	return busy
}

// addStarted adds the goroutines that the busy ones started, and those that these did.
// It reports whether there are any.
func addStarted(goroutines map[int64]bool, busy map[int64]period, creations []inside.Event) (found bool) {
	isByBusy := func(e inside.Event) bool {
		p, isBusy := busy[e.By]
		return isBusy && e.Time >= p.start && e.Time <= p.end
	}
	if !slices.ContainsFunc(creations, isByBusy) {
		return false
	}
	window.Sort(creations)
	started := map[int64]bool{}
	for _, e := range creations {
		if started[e.By] || isByBusy(e) {
			started[e.Goroutine] = true
			found = found || !goroutines[e.Goroutine]
			goroutines[e.Goroutine] = true
		}
	}
	return found
}

// involvedGoroutines returns those whose spans matter: the ones of the query and of the targets,
// the ones that woke any, and the ones that started any of these.
func (r *reading) involvedGoroutines(queried map[int64]bool, result *window.Result) map[int64]bool {
	creators := make(map[int64]int64, len(result.Creations))
	for _, e := range result.Creations {
		creators[e.Goroutine] = e.By
	}
	involved := map[int64]bool{}
	involve := func(goroutine int64) {
		for ; goroutine != 0 && !involved[goroutine]; goroutine = creators[goroutine] {
			involved[goroutine] = true
		}
	}
	for goroutine := range queried {
		involve(goroutine)
	}
	for _, s := range r.targets {
		involve(s.Goroutine)
	}
	for _, e := range result.Events {
		involve(e.By)
	}
	return involved
}

// recallWaits gives the waits that are older than the window the starts that an earlier reading saw.
func (r *reading) recallWaits(events []inside.Event, windowStart int64) {
	for i, e := range events {
		if !e.Earlier {
			continue
		}
		if seen := r.waiting[e.Goroutine]; seen.at >= windowStart && seen.began.Time < windowStart {
			events[i] = seen.began
		}
	}
}
