package xray

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

const (
	keyFunction  = "xray.function.id"
	keyArgument  = "xray.argument"
	keyCPU       = "xray.cpu"
	keyTailCall  = "xray.tail_call"
	keyUnwound   = "xray.unwound"
	keyEventType = "xray.event.type"
	keyEventData = "xray.event.data"

	category = "Function"
)

var (
	callSchema = &marker.Schema{Type: "function", Fields: []marker.Field{
		{Key: keyFunction, Label: "Function id", Format: marker.FormatInteger},
		{Key: keyArgument, Label: "First argument", Format: marker.FormatInteger},
		{Key: keyCPU, Label: "CPU at entry", Format: marker.FormatInteger},
		{Key: keyTailCall, Label: "Left by a tail call"},
		{Key: keyUnwound, Label: "Left without an exit"},
	}}
	eventSchema = &marker.Schema{Type: "xray.event", Fields: []marker.Field{
		{Key: keyEventType, Label: "Type", Format: marker.FormatInteger},
		{Key: keyEventData, Label: "Data", Format: marker.FormatString, InLabel: true},
	}}
)

// calls matches the exits of one thread after another with their entries.
type calls struct {
	sink      format.Sink
	names     symbols
	clock     clock
	functions map[uint32]*function
	// err is the sink's first error, after which nothing more is yielded.
	err error

	unnamed, backwards, strayArguments int

	out   marker.Marker
	stack []frame
	now   int64
	// entered says that the last record was an entry, which arguments may follow.
	entered bool
	// Records may be missing after the lowest beforeGap frames were entered, and
	// before the time resumed, which is zero if none are. pending says that no
	// record has yet followed the gap.
	beforeGap int
	resumed   int64
	pending   bool
}

type function struct {
	id   uint32
	name string
	// open counts its frames on the stack.
	open int
}

type frame struct {
	function  *function
	start     int64
	arguments []int64
	cpu       uint16
}

func newCalls(sink format.Sink, names symbols, c clock) *calls {
	return &calls{sink: sink, names: names, clock: c, functions: map[uint32]*function{}}
}

func (c *calls) startThread(p *marker.Process, tid uint32) {
	c.out = marker.Marker{Process: p, Thread: marker.Thread{ID: int64(tid)}, Category: category, Fields: c.out.Fields}
	c.now, c.entered, c.beforeGap, c.resumed, c.pending = 0, false, 0, 0, false
}

// endThread yields the calls that never returned as starts, outermost first.
func (c *calls) endThread() {
	for depth, f := range c.stack {
		f.function.open--
		c.describe(depth)
		c.yield(marker.Start, f.start, 0)
	}
	c.stack = c.stack[:0]
}

// gap notes that records of the thread may be missing here.
func (c *calls) gap() { c.beforeGap, c.pending, c.entered = len(c.stack), true, false }

func (c *calls) add(r *record) {
	if r.kind == kindArgument && c.entered {
		top := &c.stack[len(c.stack)-1]
		top.arguments = append(top.arguments, int64(r.argument))
	} else if r.kind == kindArgument {
		c.strayArguments++
	}
	if !r.kind.timed() {
		return
	}
	c.advance(c.clock.time(r.ticks))
	c.entered = r.kind == kindEnter || r.kind == kindEnterArg
	switch {
	case c.entered:
		fn := c.function(r.function)
		fn.open++
		c.stack = append(c.stack, frame{function: fn, start: c.now, cpu: r.cpu})
	case r.kind == kindExit || r.kind == kindTailExit:
		c.exit(r)
	default:
		c.event(r)
	}
}

// advance never goes back, or calls would end before they start. The clock can,
// when it is set or the thread moves to a CPU whose counter lags.
func (c *calls) advance(to int64) {
	if to < c.now {
		c.backwards++
	}
	c.now = max(c.now, to)
	if c.pending {
		c.resumed, c.pending = c.now, false
	}
}

// exit ends the innermost call of a function, and with it the calls inside
// that an exception or a longjmp left without an exit.
func (c *calls) exit(r *record) {
	var fn *function
	if n := len(c.stack); n > 0 && c.stack[n-1].function.id == r.function {
		fn = c.stack[n-1].function
	} else {
		fn = c.function(r.function)
	}
	if fn.open == 0 {
		c.exitUnentered(fn)
		return
	}
	for c.stack[len(c.stack)-1].function != fn {
		c.pop(keyUnwound)
	}
	if r.kind == kindTailExit {
		c.pop(keyTailCall)
	} else {
		c.pop("")
	}
}

// exitUnentered ends a call that began before the log does, or in its last gap.
func (c *calls) exitUnentered(fn *function) {
	for len(c.stack) > c.beforeGap {
		c.pop(keyUnwound)
	}
	c.name(fn)
	if c.resumed == 0 {
		c.yield(marker.End, 0, c.now)
		return
	}
	c.flag(marker.KeyStartUnknown)
	c.yield(marker.Interval, c.resumed, c.now)
}

// pop yields the innermost call, with the flag that says how it ended, if any.
func (c *calls) pop(how attribute.Key) {
	depth := len(c.stack) - 1
	c.describe(depth)
	if how != "" {
		c.flag(how)
	}
	c.yield(marker.Interval, c.stack[depth].start, c.now)
	c.stack[depth].function.open--
	c.stack, c.beforeGap = c.stack[:depth], min(c.beforeGap, depth)
}

func (c *calls) name(fn *function) {
	c.out.Name, c.out.Schema = fn.name, callSchema
	c.out.Fields = append(c.out.Fields[:0], attribute.Int64(keyFunction, int64(fn.id)))
}

func (c *calls) describe(depth int) {
	f := &c.stack[depth]
	c.name(f.function)
	if len(f.arguments) == 1 {
		c.out.Fields = append(c.out.Fields, attribute.Int64(keyArgument, f.arguments[0]))
	} else if len(f.arguments) > 1 {
		c.out.Fields = append(c.out.Fields, attribute.Int64Slice(keyArgument, f.arguments))
	}
	if !c.clock.wall {
		c.out.Fields = append(c.out.Fields, attribute.Int(keyCPU, int(f.cpu)))
	}
	if depth < c.beforeGap {
		c.flag(marker.KeyIncomplete)
	}
}

func (c *calls) flag(key attribute.Key) { c.out.Fields = append(c.out.Fields, key.Bool(true)) }

func (c *calls) event(r *record) {
	c.out.Name, c.out.Schema, c.out.Fields = "custom event", eventSchema, c.out.Fields[:0]
	if r.kind == kindTypedEvent {
		c.out.Name = "typed event"
		c.out.Fields = append(c.out.Fields, attribute.Int(keyEventType, int(r.eventType)))
	}
	if utf8.Valid(r.payload) {
		c.out.Fields = append(c.out.Fields, attribute.String(keyEventData, string(r.payload)))
	} else {
		c.out.Fields = append(c.out.Fields, attribute.ByteSlice(keyEventData, r.payload))
	}
	c.yield(marker.Instant, c.now, 0)
}

func (c *calls) yield(phase marker.Phase, start, end int64) {
	if c.err == nil {
		c.out.Phase, c.out.Start, c.out.End = phase, start, end
		c.err = c.sink.Marker(&c.out)
	}
}

func (c *calls) function(id uint32) *function {
	fn := c.functions[id]
	if fn == nil {
		fn = &function{id: id, name: c.names.name(id)}
		if fn.name == "" {
			fn.name = "function " + strconv.FormatUint(uint64(id), 10)
			c.unnamed++
		}
		c.functions[id] = fn
	}
	return fn
}

func (c *calls) warn(symbolsPath string) {
	switch {
	case c.unnamed > 0 && symbolsPath == "":
		c.sink.Warn(format.Note("functions are shown by id; to name them, " +
			"give --symbols with the binary that wrote the log, or its map from llvm-xray extract --symbolize"))
	case c.unnamed > 0:
		const unnamed = "%s has no name for %d of the log's %d functions; check that it is of the build " +
			"that wrote the log, not stripped, and, if a map, made with --symbolize"
		c.sink.Warn(format.Note(fmt.Sprintf(unnamed, symbolsPath, c.unnamed, len(c.functions))))
	}
	if c.strayArguments > 0 {
		values := termtext.Count(c.strayArguments, "value")
		c.sink.Warn(format.Note("left out " + values + " of " + keyArgument + " with no entry just before"))
	}
	if c.backwards > 0 {
		const backwards = "the clock ran backwards: %d records were given the time of the record before"
		c.sink.Warn(format.Note(fmt.Sprintf(backwards, c.backwards)))
	}
}
