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
