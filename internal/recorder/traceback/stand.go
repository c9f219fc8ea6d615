package traceback

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A Stand says where some goroutines stood, all in the same place.
type Stand struct {
	IDs []int64 `json:"ids,omitempty"`
	// State is "running", "runnable", "syscall", "waiting" or "exited".
	State string `json:"state"`
	// Reason is the runtime's word for what they were waiting for.
	Reason string `json:"reason,omitempty"`
	// Stack is in the form of [marker.Stack.String].
	Stack string `json:"stack,omitempty"`
	// Started are the goroutines that each of them had started: first those in the program's
	// own code, and then the commonest. They have a Count, and no IDs and no Started of their own.
	Started []Stand `json:"started,omitempty"`
	Count   int     `json:"count,omitempty"`
}

// maxStarted bounds [Stand.Started], since a goroutine such as the main one starts all sorts.
const maxStarted = 16

// Stands returns where the wanted goroutines stood. The goroutines that one has started
// include those that these started in turn, but none that is wanted itself.
func (d *Dump) Stands(wanted map[int64]bool) []Stand {
	byID, children := map[int64]*Goroutine{}, map[int64][]*Goroutine{}
	for i := range d.Goroutines {
		g := &d.Goroutines[i]
		if byID[g.ID] != nil {
			continue
		}
		byID[g.ID] = g
		if !wanted[g.ID] && !g.worksForRecorder() {
			children[g.Parent] = append(children[g.Parent], g)
		}
	}

	var stands []Stand
	known := map[string]int{}
	for _, id := range slices.Sorted(maps.Keys(wanted)) {
		stand := standOf(byID[id])
		stand.Started = startedBy(id, children)
		key := fmt.Sprint(stand)
		if _, isKnown := known[key]; !isKnown {
			known[key] = len(stands)
			stands = append(stands, stand)
		}
		same := &stands[known[key]]
		same.IDs = append(same.IDs, id)
	}
	return stands
}

func standOf(g *Goroutine) Stand {
	switch {
	case g == nil:
		return Stand{State: "exited"}
	case g.Status == "running" || g.Status == "runnable" || g.Status == "syscall":
		return Stand{State: g.Status, Stack: g.Stack.String()}
	}
	return Stand{State: "waiting", Reason: g.Status, Stack: g.Stack.String()}
}

// startedBy visits each goroutine once at most, since each is in one list of children.
func startedBy(id int64, children map[int64][]*Goroutine) []Stand {
	var stands []Stand
	known, rank := map[[3]string]int{}, map[string]int{}
	for queue := slices.Clone(children[id]); len(queue) > 0; queue = queue[1:] {
		queue = append(queue, children[queue[0].ID]...)
		stand := standOf(queue[0])
		key := [3]string{stand.State, stand.Reason, stand.Stack}
		if _, isKnown := known[key]; !isKnown {
			known[key] = len(stands)
			stands = append(stands, stand)
		}
		stands[known[key]].Count++
		if !slices.ContainsFunc(queue[0].Stack, isOwn) {
			rank[stand.Stack] = 1
		}
	}
	slices.SortStableFunc(stands, func(a, b Stand) int {
		return cmp.Or(cmp.Compare(rank[a.Stack], rank[b.Stack]), cmp.Compare(b.Count, a.Count))
	})
	return stands[:min(len(stands), maxStarted)]
}

// Attributes returns those of a span whose goroutine stood here or, for one of
// [Stand.Started], those of the span's event [marker.EventGoroutine].
func (s *Stand) Attributes() []attribute.KeyValue {
	attrs := []attribute.KeyValue{attribute.String(marker.KeyGoroutineState, s.State)}
	if s.Reason != "" {
		attrs = append(attrs, attribute.String(marker.KeyWaitReason, s.Reason))
	}
	if s.Stack != "" {
		attrs = append(attrs, attribute.String(marker.KeyStack, s.Stack))
	}
	if s.Count > 0 {
		attrs = append(attrs, attribute.Int(marker.KeyGoroutineCount, s.Count))
	}
	return attrs
}
