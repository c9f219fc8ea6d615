package goruntime

import (
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
)

// A scan has every wake by which a lock went on, since any may lie ahead of a wait in its queue. On a busy server
// those involve nearly every span of that time. This file picks the ones that matter.

// pickWakes leaves a result only the wakes of queried goroutines and the linked wakes, and returns the latter.
func pickWakes(result *window.Result, queried map[int64]bool) (linked []inside.Event) {
	wakesOther := func(e inside.Event) bool { return e.Kind == inside.Wake && !queried[e.Goroutine] }
	givesOwnLock := func(e inside.Event) bool {
		return e.Kind == inside.Wake && e.Stack != nil && e.Stack.Unlocks && queried[e.Goroutine]
	}
	if !slices.ContainsFunc(result.Events, givesOwnLock) { // Then there is no queue, and less to sort.
		result.Events = slices.DeleteFunc(result.Events, wakesOther)
	}
	linked = linkedWakes(result.Events, queried)
	result.Events = slices.DeleteFunc(result.Events, wakesOther)
	for _, e := range linked {
		if wakesOther(e) {
			result.Events = append(result.Events, e)
		}
	}
	return linked
}

// A handOff is a wake, with the one that gave its waker the lock if it hands on one.
type handOff struct {
	inside.Event
	previous *handOff
	// followedTo is never until the wake is picked. Then it is the time back to which its queue is picked too.
	followedTo int64
}

// linkedWakes returns the wakes whose spans the long waits of queried goroutines may link to: those that
// end the waits, and those further ahead in the queue for a lock.
func linkedWakes(events []inside.Event, queried map[int64]bool) (wakes []inside.Event) {
	window.Sort(events)
	stoppedAt, gotLockBy := map[int64]int64{}, map[int64]*handOff{}
	for _, e := range events {
		if e.Kind == inside.Stop {
			stoppedAt[e.Goroutine] = e.Time
		}
		if e.Kind != inside.Wake {
			continue
		}
		last := &handOff{Event: e, followedTo: never}
		if e.Stack != nil && e.Stack.Unlocks {
			last.previous, gotLockBy[e.Goroutine] = gotLockBy[e.By], last
		}
		since := stoppedAt[e.Goroutine]
		if !queried[e.Goroutine] || e.Time-since < inside.LongWait {
			continue
		}
		for h := last; h != nil && h.Time > since && h.followedTo > since; h = h.previous {
			if h.followedTo == never {
				wakes = append(wakes, h.Event)
			}
			h.followedTo = since
		}
	}
	return wakes
}
