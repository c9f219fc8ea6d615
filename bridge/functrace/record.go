package functrace

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// DefaultThreshold is the threshold until [SetThreshold] is called.
const DefaultThreshold = 100 * time.Microsecond

type totalsRow struct {
	Function string        `marker:"code.function.name,label,title=Function"`
	Caller   string        `marker:"function.caller,title=Caller"`
	Calls    int64         `marker:"function.calls,title=Calls"`
	Self     time.Duration `marker:"function.self,title=Self time"`
	Total    time.Duration `marker:"function.total,title=Total time"`
}

var (
	callType   = bridge.Define[struct{}]("function", marker.Function)
	totalsType = bridge.Define[totalsRow]("function totals", marker.Function)

	threshold atomic.Int64
	off       atomic.Bool
	started   atomic.Pointer[output]
)

func init() { SetThreshold(DefaultThreshold) }

// SetThreshold sets how long a call must last to be recorded as an interval. With
// zero, every call is.
func SetThreshold(d time.Duration) { threshold.Store(int64(d)) }

// An output is the recorder that was given to Start.
type output struct {
	recorder *bridge.Recorder
	unhook   func()

	mu sync.Mutex
	// written has what the last flush saw, and flushes counts them.
	written tally
	flushes int64
}

// Start sends slow calls to r, and adds the totals to each of its snapshots, where
// "spanmark report" finds them. It replaces an earlier Start, and undoes
// [Shutdown]. A call under another recorder's span goes to both.
//
// Without Start, or with nil, slow calls go where any marker would.
func Start(r *bridge.Recorder) {
	var o *output
	if r != nil {
		o = &output{recorder: r}
		o.unhook = snapshothook.Of(r.TracerProvider()).Add(func() { o.flush(true) })
	}
	if old := started.Swap(o); old != nil {
		old.unhook()
	}
	off.Store(false)
}

// Flush records the totals that have changed. Call it now and then if the recorder
// has [bridge.WithDir], so that a crash leaves recent ones.
func Flush() {
	if o := started.Load(); o != nil {
		o.flush(false)
	}
}

// panicFlushes keeps panics that are recovered from filling the buffer.
var panicFlushes = rate.NewLimiter(10, 10)

// flushIfPanicking asks who called Leave, since recover would end the panic.
func flushIfPanicking() {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	if runtime.FuncForPC(pc[0]-1).Name() == "runtime.gopanic" && panicFlushes.Allow() {
		Flush()
	}
}

// Shutdown ends this goroutine's calls, records the totals, and makes Enter do
// nothing. The totals and frames can still be read. Call it before the recorder's.
func Shutdown() {
	off.Store(true)
	if t := existingTracer(); t != nil {
		t.unwind(0, clock.Now())
	}
	if o := started.Swap(nil); o != nil {
		o.unhook()
		o.flush(true)
	}
}

// refreshEvery is the number of flushes in which each row is written at least
// once, changed or not, since the buffer overwrites old markers.
const refreshEvery = 16

// flush writes a row for each edge. Readers take the latest of each.
func (o *output) flush(all bool) {
	sweepIfLeaking()
	o.mu.Lock()
	defer o.mu.Unlock()
	now, edges := sinceCleared(), knownEdges()
	for id, s := range now {
		last, written := o.written[id]
		switch {
		case s == sums{} && !written:
			delete(now, id)
		case all || s != last || (id+o.flushes)%refreshEvery == 0:
			e, f := edges[id], s.figures()
			row := totalsRow{e.callee.name, e.caller.Name(), f.Calls, f.Self, f.Total}
			totalsType.Instant(context.Background(), row, bridge.To(o.recorder), bridge.OnTrack("function totals"))
		}
	}
	o.written = now
	o.flushes++
}

// record writes the interval of the call that was at index.
func (t *tracer) record(index, start, elapsed int64) {
	t.recording = true
	defer func() { t.recording = false }()
	name := bridge.Named(t.calls[index].fn.name)
	between := bridge.Between(time.Unix(0, start), time.Unix(0, start+elapsed))
	t.unbindFrom(levelOfCall(index) + 1)
	var own *bridge.Recorder
	if o := started.Load(); o != nil {
		own = o.recorder
	}
	ctx := context.Background()
	if span := t.boundSpan(); span != nil {
		under := trace.ContextWithSpan(ctx, span)
		if p, ok := span.TracerProvider().(*bridge.TracerProvider); ok && own != nil && p != own.TracerProvider() {
			callType.Mark(under, struct{}{}, name, between)
		} else {
			ctx = under
		}
	}
	callType.Mark(ctx, struct{}{}, name, between, bridge.To(own))
}
