package goruntime

import (
	"cmp"
	"slices"
	"time"

	"go.opentelemetry.io/otel/trace"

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
	query := window.Query{From: r.from, Until: r.lastOfNote(), Goroutines: map[int64]bool{}}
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

	wakes := pickWakes(result, query.Goroutines)
	if err := r.addEarlierCreations(wakes, query.Goroutines, result); err != nil {
		return findings{}, err
	}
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
	events, earliestWait := r.withRecalledStates(events)
	window.Sort(events)
	r.noteSpansAround(period{min(r.from, earliestWait), query.Until}, neededSince(involved, events, r.from))

	ranges, unfinished := result.Ranges()
	for _, open := range unfinished {
		if open.Kind == window.Pause || query.Goroutines[open.Goroutine] {
			r.settledUntil = min(r.settledUntil, open.Start)
		}
	}
	return findings{events, ranges}, nil
}

// neededSince returns for each involved goroutine the time from which its spans matter. That is before
// the reading's own if it has started another then.
func neededSince(involved map[int64]bool, events []inside.Event, from int64) map[int64]int64 {
	since := make(map[int64]int64, len(involved))
	for goroutine := range involved {
		since[goroutine] = from
	}
	for _, e := range events {
		if e.Kind == inside.Create && involved[e.By] {
			since[e.By] = min(since[e.By], e.Time)
		}
	}
	return since
}

// noteSpansAround adds the spans of some goroutines from their times on, and those of the traces that are
// explained. A target's children tell which of its waits were only for them, so they matter throughout the waits.
func (r *reading) noteSpansAround(waits period, goroutines map[int64]int64) {
	partlyDone := map[trace.TraceID]bool{}
	for _, s := range r.targets {
		if s.readUntil > s.start {
			partlyDone[s.Trace] = true
		}
	}
	earliest := waits.start
	for _, since := range goroutines {
		earliest = min(earliest, since)
	}
	isNeeded := func(ids record.IDs, goroutine int64, during period) bool {
		if during.end < earliest || during.start > waits.end {
			return false
		}
		_, isWanted := r.traces[ids.Trace]
		since, isInvolved := goroutines[goroutine]
		isOfTrace := (isWanted || partlyDone[ids.Trace]) && during.end >= waits.start
		return (isOfTrace || isInvolved && during.end >= since) && r.spans[ids] == nil
	}
	r.host.VisitSpans(earliest, func(s record.Span) {
		if isNeeded(s.IDs(), s.Goroutine(), period{s.Start(), cmp.Or(s.End(), never)}) {
			r.note(s)
		}
	})
	r.noteLostSpans(isNeeded)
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
	add := func(goroutine int64, s *span) {
		p, isKnown := busy[goroutine]
		if !isKnown {
			p = period{s.start, s.end}
		}
		busy[goroutine] = period{min(p.start, s.start), max(p.end, s.end)}
	}
	for _, s := range r.targets {
		if s.end-s.start < inside.LongWait {
			continue
		}
		add(s.Goroutine, s)
		for _, goroutine := range s.Started {
			add(goroutine, s)
		}
	}
	return busy
}
