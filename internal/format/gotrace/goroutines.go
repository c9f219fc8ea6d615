package gotrace

import (
	"encoding/binary"

	"go.opentelemetry.io/otel/trace"
	exptrace "golang.org/x/exp/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// This file tells the tracker of waits and samples what the goroutines do.

func (c *converter) takeFromTracker(m marker.Marker, _ *inside.Span) { c.ready = append(c.ready, m) }

// transition takes a change in the state of a goroutine.
func (c *converter) transition(e exptrace.Event) {
	change := e.StateTransition()
	if change.Resource.Kind != exptrace.ResourceGoroutine {
		return
	}
	from, to := change.Goroutine()
	step := inside.Event{Time: int64(e.Time()), Goroutine: int64(change.Resource.Goroutine()), Kind: inside.Stop}
	stack := change.Stack
	switch {
	case from == to: // Each generation repeats the states.
		return
	case to == exptrace.GoRunning:
		step.Kind, stack = inside.Run, exptrace.NoStack
	case to == exptrace.GoNotExist:
		step.Kind = inside.Exit
	case from == exptrace.GoNotExist:
		step.Kind, step.By = inside.Create, max(int64(e.Goroutine()), 0)
	case from == exptrace.GoUndetermined:
		step.Time, step.Earlier = c.first, true
	case from == exptrace.GoWaiting:
		step.Kind, step.By, stack = inside.Wake, max(int64(e.Goroutine()), 0), e.Stack()
	case from == exptrace.GoSyscall:
		step.Kind = inside.Wake
	}
	switch to {
	case exptrace.GoRunnable:
		step.Cause = inside.Processor
	case exptrace.GoSyscall:
		step.Cause = inside.Syscall
	default:
		step.Cause = inside.CauseNamed(change.Reason)
	}
	step.Stack = c.stack(stack).tracked
	c.tracker.Add(step)
}

func (c *converter) sample(e exptrace.Event) {
	// The scheduler's own samples are on no goroutine.
	if g := int64(e.Goroutine()); g > 0 {
		stack := c.stack(e.Stack()).tracked
		c.tracker.Add(inside.Event{Time: int64(e.Time()), Kind: inside.Sample, Goroutine: g, Stack: stack})
	}
}

// trackTask follows [converter.beginTask].
func (c *converter) trackTask(begin exptrace.Event) {
	t := c.tasks[begin.Task().ID]
	t.open = &inside.Span{Trace: t.trace, ID: t.span, Goroutine: int64(begin.Goroutine())}
	if parent := c.tasks[begin.Task().Parent]; parent != nil {
		t.open.Parent = parent.open
	}
	c.tracker.Open(t.open, int64(begin.Time()))
}

// An openRegion is one whose beginning was seen, and whose end has not come.
type openRegion struct {
	task exptrace.TaskID
	span *inside.Span
}

// openRegion gives the start of a region an id, which its waits name as their parent.
func (c *converter) openRegion(start *marker.Marker, task exptrace.TaskID, around []openRegion) openRegion {
	c.regionCount++
	var id trace.SpanID
	binary.BigEndian.PutUint64(id[:], record.Mix(record.Mix(uint64(c.wall+c.first))+c.regionCount))
	start.ID = id

	span := &inside.Span{Trace: start.Trace, ID: id, Goroutine: start.Thread.ID}
	if n := len(around); n > 0 && around[n-1].task == task {
		span.Parent = around[n-1].span
	} else if t := c.tasks[task]; t != nil {
		span.Parent = t.open
	}
	c.tracker.Open(span, start.Start)
	return openRegion{task, span}
}
