package functrace

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

var a, b, c = Define("a"), Define("b"), Define("c")

func reset(t *testing.T) {
	t.Helper()
	Start(nil)
	Clear()
	ClearFrames()
	t.Cleanup(func() {
		Start(nil)
		SetThreshold(DefaultThreshold)
		if left := Tracers(); len(left) > 0 {
			t.Errorf("tracers are left: %v", left)
		}
	})
}

// callsOf counts the calls by "caller > function".
func callsOf(functions []Function) map[string]int64 {
	calls := map[string]int64{}
	for _, f := range functions {
		for _, caller := range f.Callers {
			calls[caller.Name+" > "+f.Name] = caller.Calls
		}
	}
	return calls
}

func wantCalls(t *testing.T, functions []Function, want map[string]int64) {
	t.Helper()
	if diff := cmp.Diff(want, callsOf(functions)); diff != "" {
		t.Errorf("calls (-want +got):\n%s", diff)
	}
}

func totalsOf(name string) Function {
	f, _ := Find(name)
	return f
}

// The oracle is a plain stack of names. Self times must add up to the time of the
// outermost calls, to the nanosecond.
func TestAnySequenceMatchesAPlainStack(t *testing.T) {
	reset(t)
	funcs := make([]*Func, 2*chains+1)
	for i := range funcs {
		funcs[i] = Define(fmt.Sprint("f", i))
	}
	// Three of these share a chain.
	funcs = []*Func{funcs[0], funcs[chains], funcs[2*chains], funcs[1]}
	tracegen.Check(t, func(t *rapid.T) {
		Clear()
		root := a.Enter()
		names, calls, ended := []string{"a"}, []Call{root}, []Call{{}}
		want, outermost := map[string]int64{" > a": 1}, map[string]bool{" > a": true}
		for _, step := range rapid.SliceOfN(rapid.IntRange(0, 999), 0, 120).Draw(t, "steps") {
			switch pick := step / 10; {
			case step%10 < 7:
				f := funcs[pick%len(funcs)]
				key := names[len(names)-1] + " > " + f.Name()
				want[key]++
				outermost[key] = outermost[key] || !slices.Contains(names, f.Name())
				names, calls = append(names, f.Name()), append(calls, f.Enter())
			case step%10 == 7:
				ended[pick%len(ended)].Leave()
			case len(calls) > 1:
				i := max(1, len(calls)-1-pick%3)
				calls[i].Leave()
				ended = append(ended, calls[i:]...)
				names, calls = names[:i], calls[:i]
			}
		}
		stack := Tracers()[0].Stack
		root.Leave()
		functions := Functions()
		if diff := cmp.Diff(names, stack) + cmp.Diff(want, callsOf(functions)); diff != "" {
			t.Fatal(diff)
		}
		self, whole := time.Duration(0), totalsOf("a").Total
		for _, f := range functions {
			if self += f.Self; f.Total < f.Self || f.Total > whole {
				t.Fatalf("%+v within %v", f, whole)
			}
			for _, caller := range f.Callers {
				if caller.Total > 0 && !outermost[caller.Name+" > "+f.Name] {
					t.Fatalf("the recursion %s > %s has a total", caller.Name, f.Name)
				}
			}
		}
		if self != whole {
			t.Fatalf("self times add up to %v, want %v", self, whole)
		}
	})
}

func TestRecursionCountsItsTimeOnce(t *testing.T) {
	reset(t)
	var recurse func(int)
	recurse = func(n int) {
		defer a.Enter().Leave()
		if n > 1 {
			recurse(n - 1)
			return
		}
		defer b.Enter().Leave()
		time.Sleep(5 * time.Millisecond)
	}
	recurse(3 * keptDepth)
	outer, inner := totalsOf("a"), totalsOf("b")
	if outer.Calls != 3*keptDepth || inner.Self < 4*time.Millisecond || outer.Total != outer.Self+inner.Total {
		t.Errorf("got %+v and %+v", outer, inner)
	}
}

func TestPanicAndGoexitUnwind(t *testing.T) {
	for name, abort := range map[string]func(){"panic": func() { panic("no") }, "Goexit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			reset(t)
			done := make(chan *tracer)
			go func() {
				defer func() { _ = recover(); done <- existingTracer() }()
				defer a.Enter().Leave()
				b.Enter()
				c.Enter()
				abort()
			}()
			if <-done != nil {
				t.Error("the goroutine still has a tracer")
			}
			wantCalls(t, Functions(), map[string]int64{" > a": 1, "a > b": 1, "b > c": 1})
		})
	}
}

func TestLeaveOnAnotherGoroutineDoesNothing(t *testing.T) {
	reset(t)
	call := a.Enter()
	defer call.Leave()
	var wg sync.WaitGroup
	wg.Go(call.Leave)
	wg.Wait()
	if diff := cmp.Diff([]Tracer{{proc.Goroutine(), []string{"a"}}}, Tracers()); diff != "" {
		t.Error(diff)
	}
}

func TestManyGoroutinesCountExactlyWhileRead(t *testing.T) {
	reset(t)
	const goroutines, each = int64(len(buckets)) + 500, 10
	var entered, ended sync.WaitGroup
	entered.Add(int(goroutines))
	for range goroutines {
		ended.Go(func() {
			defer a.Enter().Leave()
			entered.Done()
			entered.Wait()
			for range each {
				b.Enter().Leave()
			}
		})
	}
	entered.Wait()
	if calls := callsOf(sinceCleared().functions()); calls[" > a"] > goroutines {
		t.Errorf("calls were counted twice: %v", calls)
	}
	ended.Wait()
	if n := len(inUse()); n > 0 {
		t.Errorf("%d tracers are left", n)
	}
	wantCalls(t, Functions(), map[string]int64{" > a": goroutines, "a > b": goroutines * each})
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func TestGoroutinesThatNeverLeaveAreSweptUnasked(t *testing.T) {
	reset(t)
	var leaked int64
	eventually(t, "a sweep", func() bool {
		for range leastBetweenSweeps {
			var wg sync.WaitGroup
			wg.Go(func() { a.Enter(); Bind(t.Context()); BeginFrame("lost") })
			wg.Wait()
			leaked++
		}
		return int64(len(inUse())) < leaked/2
	})
	eventually(t, "no tracers", func() bool { return len(Tracers()) == 0 })
	wantCalls(t, Functions(), map[string]int64{" > a": leaked})
}

func TestClearKeepsFramesAndCutsOpenCalls(t *testing.T) {
	reset(t)
	frame := BeginFrame("kept")
	call := a.Enter()
	b.Enter().Leave()
	time.Sleep(2 * time.Millisecond)
	Clear()
	c.Enter().Leave()
	call.Leave()
	frame.End()
	wantCalls(t, Functions(), map[string]int64{" > a": 0, "a > c": 1})
	wantCalls(t, frame.Functions(), map[string]int64{" > a": 1, "a > b": 1, "a > c": 1})
	if whole, _ := frame.Find("a"); whole.Total-totalsOf("a").Total < time.Millisecond {
		t.Errorf("the totals have %v of %v", totalsOf("a").Total, whole.Total)
	}
	if _, found := Find("b"); found {
		t.Error("b is found after Clear")
	}
}

func TestFramesOverlapAndMix(t *testing.T) {
	reset(t)
	defer a.Enter().Leave()
	first := BeginFrame("first")
	b.Enter().Leave()
	second := BeginFrame("second")
	b.Enter().Leave()
	var wg sync.WaitGroup
	wg.Go(func() { c.Enter().Leave(); first.End() })
	wg.Wait()
	c.Enter().Leave()
	second.End()
	third := BeginFrame("third")
	c.Enter().Leave()
	third.EndInto(second)
	third.End()

	if got := Frames(); !slices.Equal(got, []*Frame{first, second}) {
		t.Errorf("stored %v", got)
	}
	wantCalls(t, first.Functions(), map[string]int64{" > a": 0, "a > b": 2})
	wantCalls(t, second.Functions(), map[string]int64{" > a": 0, "a > b": 1, "a > c": 2})
	open, _ := second.Find("a")
	if n, duration := second.Windows(); n != 2 || open.Total != duration {
		t.Errorf("%d windows of %v, with %v in the call around them", n, duration, open.Total)
	}
}

func TestOnlyTheLatestFramesAreStored(t *testing.T) {
	reset(t)
	for i := range maxFrames + 2 {
		BeginFrame(fmt.Sprint(i)).End()
	}
	if got := Frames(); len(got) != maxFrames || got[0].Name() != "2" {
		t.Errorf("%d frames from %s on", len(got), got[0].Name())
	}
}

func TestEnterAndLeaveDoNotAllocate(t *testing.T) {
	if proc.Race {
		t.Skip("the race detector allocates")
	}
	reset(t)
	ctx := t.Context()
	if n := testing.AllocsPerRun(1000, func() {
		defer Bind(ctx).Unbind()
		defer a.Enter().Leave()
		defer b.EnterContext(ctx).Leave()
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
