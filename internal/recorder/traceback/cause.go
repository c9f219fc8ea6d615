package traceback

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// A Cause says why a process died.
type Cause struct {
	// Type is "panic", "fatal error", or the name of a signal.
	Type, Message string
	// Goroutine is the one that died. It is nil for a signal from outside, such as SIGQUIT.
	Goroutine *Goroutine
}

// maxMessage bounds the characters of a message, so that its span fits any request.
const maxMessage = 4096

// Cause reads the dump as the report of a crash.
func (d *Dump) Cause() Cause {
	var first *Goroutine
	if len(d.Goroutines) > 0 && d.Goroutines[0].ID != 0 {
		first = &d.Goroutines[0]
	}
	if message, isPanic := strings.CutPrefix(d.Head, "panic: "); isPanic {
		// A span's End recovers a panic to record it, and panics again.
		message = strings.ReplaceAll(message, " [recovered, repanicked]", "")
		return Cause{"panic", fmt.Sprintf("%.*s", maxMessage, message), first}
	}
	firstLine, _, _ := strings.Cut(d.Head, "\n")
	switch signal, meaning, _ := strings.Cut(firstLine, ": "); {
	case signal == "SIGQUIT" || signal == "SIGABRT":
		return Cause{signal, meaning, nil}
	case strings.HasPrefix(signal, "SIG"):
		return Cause{signal, meaning, first}
	}
	stack := d.SystemStack
	if first != nil {
		stack = slices.Concat(stack, first.Stack)
	}
	return Cause{"fatal error", fatalMessage(stack), first}
}

// fatalErrors are known by the function that raises them, since the runtime writes their
// messages only to standard error.
var fatalErrors = map[string]string{
	"internal/runtime/maps.fatal":  "concurrent map writes, or a write beside a read",
	"internal/sync.fatal":          "unlock of an unlocked mutex",
	"sync.fatal":                   "unlock of an unlocked mutex",
	"runtime.newstack":             "stack overflow",
	"runtime.checkdead":            "all goroutines are asleep: deadlock",
	"runtime.sysMapOS":             "out of memory",
	"runtime.(*mcache).allocLarge": "out of memory",
	"runtime.(*mcache).refill":     "out of memory",
}

func fatalMessage(stack marker.Stack) string {
	// The first frame raises the error, or the second has it raised.
	for _, frame := range stack[:min(len(stack), 2)] {
		if message, isKnown := fatalErrors[frame.Function]; isKnown {
			return message
		}
	}
	return "the runtime wrote its message to standard error"
}

// Lineage returns the id of a goroutine, that of the one which started it, and so on for as
// far as the dump tells.
func (d *Dump) Lineage(g *Goroutine) []int64 {
	parents := map[int64]int64{}
	for _, each := range d.Goroutines {
		parents[each.ID] = each.Parent
	}
	ids := []int64{g.ID}
	for id := g.Parent; id != 0 && len(ids) <= len(parents); id = parents[id] {
		ids = append(ids, id)
	}
	return ids
}
