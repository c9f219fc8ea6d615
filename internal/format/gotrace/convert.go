package gotrace

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	exptrace "golang.org/x/exp/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/marker"
)

const userCategory = "Other"

var (
	taskSchema = &marker.Schema{Type: TypeTask, Fields: []marker.Field{
		{Key: "id", Label: "Task", Format: marker.FormatInteger},
	}}
	regionSchema = &marker.Schema{Type: TypeRegion}
	logSchema    = &marker.Schema{Type: TypeLog, Fields: []marker.Field{
		{Key: "category", Label: "Category", Format: marker.FormatString},
		{Key: "message", Label: "Message", Format: marker.FormatString, InLabel: true},
	}}
)

// maxHeldTasks is how many tasks may wait for their ends, to become one marker each. Any
// more are yielded as a start and an end, so that the limits on markers see them at once.
const maxHeldTasks = 10_000

// An extent is the times of the events so far.
type extent struct {
	// begun says that an event was read, from first to last.
	begun       bool
	first, last int64
}

func (x *extent) add(e exptrace.Event) {
	if e.Kind() == exptrace.EventSync {
		return
	}
	if !x.begun {
		x.begun, x.first = true, int64(e.Time())
	}
	x.last = int64(e.Time())
}

// A converter turns events into markers, whose times are on the trace's clock.
type converter struct {
	// ready has the markers that are complete, and not yet yielded.
	ready []marker.Marker
	extent
	// wall is what to add to the trace's clock for Unix time, if hasWall.
	wall    int64
	hasWall bool

	tasks map[exptrace.TaskID]*task
	// heldTasks has the starts of the tasks that wait for their ends.
	heldTasks map[exptrace.TaskID]*marker.Marker
	// regions holds those that are open on each goroutine, and regionCount counts all so far.
	regions     map[exptrace.GoID][]openRegion
	regionCount uint64
	tracker     *inside.Tracker
	// ranges holds the start of each range that is open.
	ranges map[exptrace.Range]*marker.Marker
	sweeps sweeps
	// stacks is a cache for one generation.
	stacks map[exptrace.Stack]stack
}

type task struct {
	name  string
	trace trace.TraceID
	span  trace.SpanID
	ended bool
	// open is the task in the tracker. It is nil if the task has ended, or began before the trace.
	open *inside.Span
}

// A stack has all its frames as text, and what the tracker needs. That is nil if it has no frames.
type stack struct {
	text    string
	tracked *inside.Stack
}

func newConverter() *converter {
	c := &converter{
		tasks: map[exptrace.TaskID]*task{}, regions: map[exptrace.GoID][]openRegion{},
		heldTasks: map[exptrace.TaskID]*marker.Marker{}, ranges: map[exptrace.Range]*marker.Marker{},
		stacks: map[exptrace.Stack]stack{},
	}
	c.tracker = inside.NewTracker(c.takeFromTracker)
	return c
}

func (c *converter) event(e exptrace.Event) {
	c.add(e)
	switch e.Kind() {
	case exptrace.EventSync:
		c.sync(e.Sync())
	case exptrace.EventTaskBegin:
		c.beginTask(c.instant(e, e.Task().Type, taskSchema), e.Task())
		c.trackTask(e)
	case exptrace.EventStateTransition:
		c.transition(e)
	case exptrace.EventStackSample:
		c.sample(e)
	case exptrace.EventTaskEnd:
		c.endTask(e)
	case exptrace.EventRegionBegin, exptrace.EventRegionEnd:
		c.region(e)
	case exptrace.EventLog:
		c.log(e)
	case exptrace.EventRangeBegin, exptrace.EventRangeActive:
		c.beginRange(e)
	case exptrace.EventRangeEnd:
		c.endRange(e)
	}
}

// finish makes ready the starts of all that never ended, in the order of their times.
func (c *converter) finish() {
	for _, m := range c.heldTasks {
		c.ready = append(c.ready, *m)
	}
	for _, m := range c.ranges {
		c.ready = append(c.ready, *m)
	}
	slices.SortFunc(c.ready, func(a, b marker.Marker) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Key, b.Key),
			cmp.Compare(a.Thread.ID, b.Thread.ID), cmp.Compare(a.Name, b.Name))
	})
	c.sumSweeps()
	c.tracker.Finish(c.last)
}

// sync takes the wall clock once. A step of that clock later on must not
// reorder events.
func (c *converter) sync(s exptrace.Sync) {
	clear(c.stacks)
	if clock := s.ClockSnapshot; clock != nil && !c.hasWall {
		c.wall, c.hasWall = clock.Wall.UnixNano()-int64(clock.Trace), true
	}
}

// instant returns a marker with the time, goroutine and stack of e.
func (c *converter) instant(e exptrace.Event, name string, schema *marker.Schema) marker.Marker {
	return marker.Marker{
		Name: name, Category: userCategory, Schema: schema, Start: int64(e.Time()),
		Thread: goroutine(e.Goroutine()), Stack: c.stack(e.Stack()).text,
	}
}

func goroutine(id exptrace.GoID) marker.Thread {
	if id == exptrace.NoGoroutine {
		return GCThread
	}
	return inside.Thread(int64(id))
}

func (c *converter) stack(s exptrace.Stack) stack {
	known, ok := c.stacks[s]
	if !ok {
		var frames marker.Stack
		for f := range s.Frames() {
			frames = append(frames, marker.Frame{Function: f.Func, File: f.File, Line: int(f.Line)})
		}
		known = stack{frames.String(), inside.NewStack(frames)}
		c.stacks[s] = known
	}
	return known
}

// place puts a marker under a task, if id names one.
func (c *converter) place(m *marker.Marker, id exptrace.TaskID) {
	if id != exptrace.BackgroundTask && id != exptrace.NoTask {
		t := c.task(id, m.Thread)
		m.Trace, m.Parent = t.trace, t.span
	}
}

// task finds a task. One that began before the trace did gets a start then,
// and a number in place of the name that only its beginning holds.
func (c *converter) task(id exptrace.TaskID, on marker.Thread) *task {
	if c.tasks[id] == nil {
		c.beginTask(marker.Marker{
			Name: "task " + strconv.FormatUint(uint64(id), 10), Category: userCategory, Schema: taskSchema,
			Start: c.first, Thread: on,
			Fields: []attribute.KeyValue{attribute.Bool(marker.KeyStartUnknown, true)},
		}, exptrace.Task{ID: id, Parent: exptrace.NoTask})
	}
	return c.tasks[id]
}

func (c *converter) beginTask(m marker.Marker, info exptrace.Task) {
	c.place(&m, info.Parent)
	sum := sha256.Sum256(fmt.Append(nil, c.wall, c.first, info.ID))
	if !m.Trace.IsValid() {
		m.Trace = trace.TraceID(sum[:16])
	}
	m.ID = trace.SpanID(sum[16:24])
	m.Name = cmp.Or(m.Name, "task")
	m.Phase, m.Key, m.Async = marker.Start, strconv.FormatUint(uint64(info.ID), 10), true
	m.Fields = append(m.Fields, attribute.Int64("id", int64(info.ID)))
	c.tasks[info.ID] = &task{name: m.Name, trace: m.Trace, span: m.ID}
	// An id can be in use before its task begins.
	if earlier := c.heldTasks[info.ID]; earlier != nil {
		c.ready = append(c.ready, *earlier)
		delete(c.heldTasks, info.ID)
	}
	if len(c.heldTasks) < maxHeldTasks {
		c.heldTasks[info.ID] = &m
	} else {
		c.ready = append(c.ready, m)
	}
}

// endTask completes the task's start. A task may be ended more than once, and
// the first time counts.
func (c *converter) endTask(e exptrace.Event) {
	id := e.Task().ID
	t := c.task(id, goroutine(e.Goroutine()))
	if t.ended {
		return
	}
	t.ended = true
	if t.open != nil {
		c.tracker.Close(t.open, int64(e.Time()), t.open.Goroutine != int64(e.Goroutine()))
		t.open = nil
	}
	if m := c.heldTasks[id]; m != nil {
		delete(c.heldTasks, id)
		m.Phase, m.End, m.Key = marker.Interval, int64(e.Time()), ""
		c.ready = append(c.ready, *m)
		return
	}
	c.ready = append(c.ready, marker.Marker{
		Name: t.name, Category: userCategory, Schema: taskSchema, Thread: goroutine(e.Goroutine()), Async: true,
		Phase: marker.End, End: int64(e.Time()), Trace: t.trace, Key: strconv.FormatUint(uint64(id), 10),
	})
}

func (c *converter) region(e exptrace.Event) {
	r, g := e.Region(), e.Goroutine()
	m := c.instant(e, cmp.Or(r.Type, "region"), regionSchema)
	c.place(&m, r.Task)
	if open := c.regions[g]; e.Kind() == exptrace.EventRegionBegin {
		m.Phase = marker.Start
		c.regions[g] = append(open, c.openRegion(&m, r.Task, open))
	} else {
		m.Phase, m.Start, m.End, m.Stack = marker.End, 0, m.Start, ""
		if len(open) > 0 {
			c.tracker.Close(open[len(open)-1].span, m.End, false)
		}
		c.regions[g] = open[:max(len(open)-1, 0)]
		if len(open) <= 1 {
			delete(c.regions, g)
		}
	}
	c.ready = append(c.ready, m)
}

func (c *converter) log(e exptrace.Event) {
	l := e.Log()
	m := c.instant(e, "log", logSchema)
	c.place(&m, l.Task)
	if l.Category != "" {
		m.Fields = append(m.Fields, attribute.String("category", l.Category))
	}
	m.Fields = append(m.Fields, attribute.String("message", l.Message))
	c.ready = append(c.ready, m)
}
