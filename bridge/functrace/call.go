package functrace

import (
	"context"
	"sync/atomic"

	"github.com/spanmark/spanmark/bridge/functrace/internal/panicwatch"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// A tracer is one goroutine's state. Others read only its words and shared.
type tracer struct {
	// goroutine is zero while the tracer is not in use.
	goroutine word
	depth     word
	calls     []call
	shared    atomic.Pointer[[]call]
	// serial counts the calls that this tracer ever entered.
	serial uint64
	// outermost starts the chains, by a hash of the function, of the calls that
	// are no recursion. It holds an index in calls plus one.
	outermost [chains]int32

	// next belongs to the tracer's bucket.
	next *tracer

	bindings []binding
	frames   []*Frame
	// recording is set while a context is read, whose methods may be traced too.
	recording bool
}

const (
	chains = 64
	// usualDepth is the stack that a tracer starts with, and keptDepth the
	// largest that is worth reusing.
	usualDepth, keptDepth = 16, 1024
)

// A call is an entry of the shadow stack.
type call struct {
	// edge is negative in a recursion, whose time is in an outer call's total.
	edge word
	// start is on the monotonic clock, and children is the time in those that ended.
	start, children word

	fn     *Func
	serial uint64
	next   int32
}

// A Call is a call in progress. The zero value is one that is not traced.
type Call struct {
	tracer *tracer
	index  int64
	serial uint64
}

// Enter begins a call of f on this goroutine. It allocates only for a new pair
// of caller and callee, a deeper stack, or more goroutines than before. If f is
// nil, as it can be while packages are initialised, the call is not traced.
func (f *Func) Enter() Call {
	if f == nil || off.Load() {
		return Call{}
	}
	t := ownTracer()
	depth := t.depth.Load()
	if depth == int64(len(t.calls)) {
		t.grow()
	}
	var caller *Func
	var callerID uint32
	if depth > 0 {
		caller = t.calls[depth-1].fn
		callerID = caller.id
	}
	_, entry := probe(*f.edges.Load(), callerID)
	if entry == 0 {
		entry = f.addEdge(caller, callerID)
	}
	c, edge := &t.calls[depth], int64(uint32(entry))
	chain := &t.outermost[f.id%chains]
	outer := *chain
	for outer != 0 && t.calls[outer-1].fn != f {
		outer = t.calls[outer-1].next
	}
	if outer == 0 {
		c.next, *chain = *chain, int32(depth+1)
	} else {
		edge = -edge
	}
	t.serial++
	c.fn, c.serial = f, t.serial
	c.edge.Store(edge)
	c.children.Store(0)
	c.start.Store(clock.Now().Monotonic)
	t.depth.Store(depth + 1)
	return Call{t, depth, t.serial}
}

// EnterContext is [Func.Enter] for a function that is given a context. This call
// and those inside it are recorded under the span in ctx, as after [Bind].
func (f *Func) EnterContext(ctx context.Context) Call {
	c := f.Enter()
	if t := c.tracer; t != nil && ctx != nil {
		t.bindings = append(t.bindings, binding{ctx: ctx, level: levelOfCall(c.index)})
	}
	return c
}

// Leave ends the call. Any calls inside it that were not left, because of a slip,
// a panic or [runtime.Goexit], end at the same moment. It does nothing if the
// call has ended, or is another goroutine's.
func (c Call) Leave() {
	t := c.tracer
	if t == nil {
		return
	}
	now := clock.Now()
	if t.goroutine.Load() == proc.Goroutine() && c.index < t.depth.Load() && t.calls[c.index].serial == c.serial {
		t.unwind(c.index, now)
		if c.index == 0 && panicwatch.On.Load() {
			flushIfPanicking()
		}
	}
}

// unwind ends the calls from the innermost to the one at index.
func (t *tracer) unwind(index int64, now clock.Reading) {
	for i := t.depth.Load() - 1; i >= index; i-- {
		c := &t.calls[i]
		t.depth.Store(i)
		edge, start, children := c.edge.Load(), c.start.Load(), c.children.Load()
		elapsed := max(now.Monotonic-start, children)
		s := sums{calls: 1, self: elapsed - children}
		if edge > 0 {
			t.outermost[c.fn.id%chains], s.total = c.next, elapsed
		} else {
			edge = -edge
		}
		if i > 0 {
			increase(&t.calls[i-1].children, elapsed)
		}
		count(edge, s)
		if len(t.frames) > 0 {
			t.countInFrames(edge, s)
		}
		if elapsed >= threshold.Load() && !t.recording {
			t.record(i, start+now.Epoch, elapsed)
		}
		if len(t.bindings) > 0 {
			t.unbindFrom(levelOfCall(i))
		}
	}
	if index == 0 {
		t.releaseIfIdle()
	}
}

func (t *tracer) grow() {
	calls := make([]call, max(2*len(t.calls), usualDepth))
	copy(calls, t.calls)
	t.calls = calls
	t.shared.Store(&calls)
}

// stack returns the open calls, from any goroutine. They may end meanwhile.
func (t *tracer) stack() []call {
	depth, calls := t.depth.Load(), t.shared.Load()
	if calls == nil {
		return nil
	}
	return (*calls)[:min(depth, int64(len(*calls)))]
}

// visitOpen gives the sums that the open calls would have if they ended at now.
// With a time before they started, they end when last they were seen to run.
func (t *tracer) visitOpen(now int64, visit func(edge int64, s sums)) {
	calls := t.stack()
	var inner int64
	for i := len(calls) - 1; i >= 0; i-- {
		c := &calls[i]
		edge, start, children := c.edge.Load(), c.start.Load(), c.children.Load()+inner
		inner = max(now-start, children)
		now = max(now, start+inner)
		s := sums{calls: 1, self: inner - children}
		if edge > 0 {
			s.total = inner
		}
		if edge != 0 {
			visit(max(edge, -edge), s)
		}
	}
}

func increase(w *word, by int64) { w.Store(w.Load() + by) }
