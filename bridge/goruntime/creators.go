package goruntime

import (
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
)

// This file finds who started which goroutine, since one without a span counts for the span that started it.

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

// rememberedWakers bounds source.oldWakers.
const rememberedWakers = 4 << 10

// addEarlierCreations adds the window's creations from before the reading, if a goroutine that ended
// a long wait may be among them. It reads the window anew, into the memory of the last copy.
func (r *reading) addEarlierCreations(queried map[int64]bool, result *window.Result) error {
	if r.from <= r.windowStart {
		return nil
	}
	wakes := wakesByOthers(result.Events, queried)
	// The holder of a lock may be further ahead in the queue than the goroutine that hands it on.
	mayBeRecent := func(e inside.Event) bool { return !r.oldWakers.Has(e.By) || e.Stack != nil && e.Stack.Unlocks }
	if !slices.ContainsFunc(wakes, mayBeRecent) {
		return nil
	}
	w, err := r.copier.Read(r.flight, 0)
	if err != nil {
		return err
	}
	earlier, err := w.Scan(window.Query{Until: r.from})
	if err != nil {
		return err
	}
	for _, e := range earlier.Creations {
		if !queried[e.Goroutine] {
			result.Creations = append(result.Creations, e)
		}
	}
	r.noteOldWakers(wakes, result.Creations)
	return nil
}

// wakesByOthers returns the events in which a goroutine that is not queried ends a long wait of one that is.
func wakesByOthers(events []inside.Event, queried map[int64]bool) (wakes []inside.Event) {
	window.Sort(events)
	stoppedAt := map[int64]int64{}
	for _, e := range events {
		if e.Kind == inside.Stop {
			stoppedAt[e.Goroutine] = e.Time
		}
		isByOther := e.Kind == inside.Wake && queried[e.Goroutine] && e.By != 0 && !queried[e.By]
		if isByOther && e.Time-stoppedAt[e.Goroutine] >= inside.LongWait {
			wakes = append(wakes, e)
		}
	}
	return wakes
}

// noteOldWakers is given all creations of the window. A pool's worker that answers on a channel
// then causes only one search.
func (r *reading) noteOldWakers(wakes, creations []inside.Event) {
	old := map[int64]bool{}
	for _, e := range wakes {
		old[e.By] = true
	}
	for _, e := range creations {
		delete(old, e.Goroutine)
	}
	for goroutine := range old {
		r.oldWakers.Put(goroutine, struct{}{})
	}
}
