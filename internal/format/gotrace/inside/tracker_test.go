package inside_test

import (
	"fmt"
	"slices"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/marker"
)

const ms = inside.LongWait

func stackOf(functions ...string) *inside.Stack {
	var frames marker.Stack
	for _, f := range functions {
		frames = append(frames, marker.Frame{Function: f})
	}
	return inside.NewStack(frames)
}

var locking, unlocking = stackOf("sync.(*Mutex).Lock", "main.f"), stackOf("sync.(*Mutex).Unlock", "main.f")

// A rig gives each goroutine the span with its own number.
type rig struct {
	*inside.Tracker
	got []string
}

func newRig(goroutines int64) *rig {
	r := new(rig)
	r.Tracker = inside.NewTracker(func(m marker.Marker, _ *inside.Span) {
		line := fmt.Sprintf("%d: %s", m.Parent[0], m.Name)
		for _, link := range m.Links {
			line += fmt.Sprintf(", %s %d", link.Attributes[0].Value.AsString(), link.ID[0])
		}
		r.got = append(r.got, line)
	})
	for g := int64(1); g <= goroutines; g++ {
		r.Open(&inside.Span{ID: trace.SpanID{byte(g)}, Goroutine: g}, 0)
	}
	return r
}

func (r *rig) stop(at, g int64, stack *inside.Stack) {
	r.Add(inside.Event{Time: at, Goroutine: g, Kind: inside.Stop, Stack: stack})
}

func (r *rig) wake(at, g, by int64, stack *inside.Stack) {
	r.Add(inside.Event{Time: at, Goroutine: g, Kind: inside.Wake, By: by, Stack: stack})
	r.Add(inside.Event{Time: at, Goroutine: g, Kind: inside.Run})
}

func (r *rig) check(t *testing.T, want ...string) {
	t.Helper()
	if r.Finish(1000 * ms); !slices.Equal(r.got, want) {
		t.Errorf("got %q, want %q", r.got, want)
	}
}

func TestAWaitIsBehindTheHoldThatTookMostOfIt(t *testing.T) {
	r := newRig(5)
	r.stop(10*ms, 2, locking)
	r.stop(20*ms, 3, locking)
	r.stop(30*ms, 4, locking)
	r.stop(490*ms, 5, locking)
	r.wake(500*ms, 2, 1, unlocking)
	r.wake(550*ms, 3, 2, unlocking)
	r.wake(551*ms, 4, 3, unlocking)
	r.wake(552*ms, 5, 4, unlocking)
	r.check(t,
		"2: waiting for sync.Mutex, ended_by 1",
		"3: waiting for sync.Mutex, ended_by 2, behind 1",
		"4: waiting for sync.Mutex, ended_by 3, behind 1",
		"5: waiting for sync.Mutex, ended_by 4, behind 2", // It came when the first hold was nearly over.
	)
}

func TestTheStackSaysWhatIsWaitedFor(t *testing.T) {
	for want, stack := range map[string]*inside.Stack{
		"sync.RWMutex":   stackOf("internal/sync.(*Mutex).Lock", "sync.(*Mutex).Lock", "sync.(*RWMutex).Lock"),
		"sync.Once":      stackOf("sync.(*Mutex).Lock", "sync.(*Once).doSlow", "sync.(*Once).Do", "main.f"),
		"sync.Mutex":     stackOf("sync.(*Mutex).Lock", "main.setUp", "sync.(*Once).doSlow"),
		"sync.WaitGroup": stackOf("runtime.gopark", "sync.runtime_SemacquireWaitGroup", "sync.(*WaitGroup).Wait"),
		"a channel":      stackOf("runtime.gopark", "runtime.chanrecv", "runtime.chanrecv1", "main.f"),
		"the runtime":    nil,
	} {
		r := newRig(1)
		r.stop(ms, 1, stack)
		r.wake(9*ms, 1, 0, nil)
		r.check(t, "1: waiting for "+want)
	}
}

func TestTheCollectorsWorkersCountForNoSpan(t *testing.T) {
	r := newRig(1)
	for g, function := range map[int64]string{2: "runtime.gcBgMarkWorker", 3: "main.worker"} {
		first := stackOf(function)
		r.Add(inside.Event{Goroutine: g, Kind: inside.Create, By: 1, Cause: inside.Processor, Stack: first})
		r.Add(inside.Event{Time: 9 * ms, Goroutine: g, Kind: inside.Run})
	}
	r.check(t, "1: waiting for a processor")
}

// Copying the waits at each step would take hours.
func TestWaitsAreHandedBackThroughManySpans(t *testing.T) {
	const n = 200_000
	r := newRig(1)
	spans := make([]inside.Span, n)
	for i := range spans {
		spans[i].Goroutine = 1
		r.Open(&spans[i], 0)
	}
	for i := range int64(n) {
		r.stop(2*i*ms, 1, locking)
		r.wake((2*i+1)*ms, 1, 0, nil)
	}
	for i := range slices.Backward(spans) {
		r.Close(&spans[i], 2*n*ms, true)
	}
	if r.Finish(2 * n * ms); len(r.got) != n || r.got[0] != "1: waiting for sync.Mutex" {
		t.Errorf("the outer span has %d waits", len(r.got))
	}
}

func TestAnAdoptedGoroutineCountsForItsSpanThoughItsCreatorIsNotKnown(t *testing.T) {
	r := newRig(0)
	span := &inside.Span{ID: trace.SpanID{1}, Goroutine: 1, Started: []int64{2, 3, 4}}
	r.Adopt(span)
	r.Open(span, 0)
	r.Add(inside.Event{Time: ms, Goroutine: 2, Kind: inside.Create, By: 9})
	r.stop(ms, 2, locking)
	r.wake(5*ms, 2, 0, nil)
	r.Add(inside.Event{Time: 6 * ms, Goroutine: 3, Kind: inside.Exit})
	r.check(t, "1: waiting for sync.Mutex")

	// The trace has no sign of the last one, which must have exited earlier.
	for goroutine, want := range map[int64]bool{2: true, 3: false, 4: false} {
		if _, isAlive := r.State(goroutine); isAlive != want {
			t.Errorf("goroutine %d is alive: %v", goroutine, isAlive)
		}
	}
}

func TestSamplesThatWereHeldPastABackdatedEndGoToTheSpanAround(t *testing.T) {
	counts := map[byte]int64{}
	open := func() (tracker *inside.Tracker, outer, inner *inside.Span) {
		tracker = inside.NewTracker(func(m marker.Marker, under *inside.Span) {
			for _, field := range m.Fields {
				if field.Key == marker.KeySampleCount {
					counts[under.ID[0]] += field.Value.AsInt64()
				}
			}
		})
		outer, inner = &inside.Span{ID: trace.SpanID{1}, Goroutine: 1}, &inside.Span{ID: trace.SpanID{2}, Goroutine: 1}
		tracker.Open(outer, 0)
		tracker.Open(inner, 0)
		return tracker, outer, inner
	}
	first, outer, inner := open()
	for at := 5 * ms; at < 300*ms; at += 10 * ms {
		first.Add(inside.Event{Time: at, Goroutine: 1, Kind: inside.Sample, Stack: stackOf("main.hot")})
	}
	heldOuter, heldInner := first.Hold(outer, 300*ms), first.Hold(inner, 300*ms)

	second, outer, inner := open()
	outer.Restore(heldOuter, false)
	inner.Restore(heldInner, false)
	outer.Done, inner.Done = 300*ms, 300*ms
	second.Close(inner, 100*ms, false)
	second.Close(outer, 400*ms, false)
	if counts[1] != 20 || counts[2] != 10 {
		t.Errorf("the outer span has %d samples and the inner %d, want 20 and 10", counts[1], counts[2])
	}
}
