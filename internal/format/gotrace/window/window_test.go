package window_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/trace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	exptrace "golang.org/x/exp/trace"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// startFlight returns a flight recorder that loses nothing. The caller stops it.
func startFlight(t *testing.T) *trace.FlightRecorder {
	flight := trace.NewFlightRecorder(trace.FlightRecorderConfig{MinAge: time.Hour, MaxBytes: 1 << 30})
	if err := flight.Start(); err != nil {
		t.Fatal(err)
	}
	return flight
}

// record returns a trace of three generations, with most kinds of event.
func record(t *testing.T) []byte {
	runtime.GC() // A cycle that is under way would have no start in the trace.
	flight := startFlight(t)
	defer flight.Stop()
	var raw bytes.Buffer
	for range 3 {
		ctx, task := trace.NewTask(t.Context(), "task")
		trace.Log(ctx, "key", "value")
		done := make(chan []int)
		go trace.WithRegion(ctx, "region", func() {
			next, stop := iter.Pull(slices.Values([]int{1, 2}))
			defer stop()
			next()
			runtime.Gosched()
			time.Sleep(time.Millisecond)
			done <- make([]int, 1<<20)
		})
		<-done
		runtime.GC()
		task.End()
		raw.Reset()
		if _, err := flight.WriteTo(&raw); err != nil {
			t.Fatal(err)
		}
	}
	return raw.Bytes()
}

// countWithLibrary counts how often each goroutine begins to run, and the ranges that end.
func countWithLibrary(t *testing.T, data []byte) (runs map[int64]int, ranges map[string]int) {
	runs, ranges = map[int64]int{}, map[string]int{}
	events, err := exptrace.NewReader(bytes.NewReader(data))
	for err == nil {
		var e exptrace.Event
		switch e, err = events.ReadEvent(); {
		case err != nil:
		case e.Kind() == exptrace.EventRangeEnd && !strings.Contains(e.Range().Name, "incremental sweep"):
			ranges[e.Range().Name]++
		case e.Kind() != exptrace.EventStateTransition:
		case e.StateTransition().Resource.Kind == exptrace.ResourceGoroutine:
			from, to := e.StateTransition().Goroutine()
			if to == exptrace.GoRunning && from != to && from != exptrace.GoUndetermined {
				runs[int64(e.StateTransition().Resource.Goroutine())]++
			}
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return runs, ranges
}

func TestAScanFindsWhatTheLibraryDoes(t *testing.T) {
	data := record(t)
	wantRuns, wantRanges := countWithLibrary(t, data)
	query := window.Query{Until: math.MaxInt64, Goroutines: map[int64]bool{}}
	for goroutine := range wantRuns {
		query.Goroutines[goroutine] = true
	}
	w, err := window.Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	result, err := w.Scan(query)
	if err != nil {
		t.Fatal(err)
	}
	runs, ranges := map[int64]int{}, map[string]int{}
	for _, e := range result.Events {
		if e.Kind == inside.Run {
			runs[e.Goroutine]++
		}
	}
	finished, _ := result.Ranges()
	for _, r := range finished {
		pause := fmt.Sprintf("stop-the-world (%s)", r.Reason)
		ranges[[]string{window.Pause: pause, window.Assist: inside.NameAssist, window.Mark: inside.NameMark}[r.Kind]]++
	}
	if diff := cmp.Diff(wantRuns, runs) + cmp.Diff(wantRanges, ranges); diff != "" || ranges[inside.NameMark] < 3 {
		t.Errorf("runs and ranges (-library +scan):\n%s%v", diff, ranges)
	}
	if age := time.Since(time.Unix(0, w.Start())); age < 0 || age > time.Minute {
		t.Errorf("the window began %v ago", age)
	}
}

// switchOften has some goroutines hand on a lock, start others, sleep and make system calls. It returns their ids.
func switchOften(rounds int) []int64 {
	var mu sync.Mutex
	var all sync.WaitGroup
	ids := make([]int64, 8)
	for i := range ids {
		all.Go(func() {
			ids[i] = proc.Goroutine()
			done := make(chan int)
			for round := range rounds {
				mu.Lock()
				go func() { done <- round }()
				<-done
				mu.Unlock()
				if _, _ = os.Getwd(); round%1000 == 0 {
					time.Sleep(time.Millisecond)
				}
			}
		})
	}
	all.Wait()
	return ids
}

// A step is an event with its stack as text, which two copies of a window have alike.
type step struct {
	inside.Event
	stack string
}

func stepsOf(events []inside.Event) (steps []step) {
	for _, e := range events {
		s := step{Event: e}
		if e.Stack != nil {
			s.stack, s.Stack = e.Stack.Text, nil
		}
		steps = append(steps, s)
	}
	slices.SortFunc(steps, func(a, b step) int {
		return slices.Compare([]int64{a.Time, a.Goroutine, int64(a.Kind)}, []int64{b.Time, b.Goroutine, int64(b.Kind)})
	})
	return steps
}

func scan(t *testing.T, w *window.Window, from, until int64, goroutines ...int64) *window.Result {
	query := window.Query{From: from, Until: until, Goroutines: map[int64]bool{}}
	for _, goroutine := range goroutines {
		query.Goroutines[goroutine] = true
	}
	result, err := w.Scan(query)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// Ids of each low byte are asked for, so the scan that gives the expected events can pass over none.
func TestAScanForOneGoroutineFindsWhatOneForManyHasOnIt(t *testing.T) {
	flight := startFlight(t)
	defer flight.Stop()
	ids := switchOften(3000)
	w, err := new(window.Copier).Read(flight, 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, id := range ids {
		many := []int64{id}
		for low := range int64(256) {
			many = append(many, 1<<60+low)
		}
		got, want := scan(t, w, 0, math.MaxInt64, id), scan(t, w, 0, math.MaxInt64, many...)
		if !slices.Equal(stepsOf(got.Events), stepsOf(want.Events)) || len(want.Events) < 3000 {
			t.Fatalf("got %d events, want %d", len(got.Events), len(want.Events))
		}
		if !slices.Equal(stepsOf(got.Creations), stepsOf(want.Creations)) {
			t.Fatalf("got %d creations, want %d", len(got.Creations), len(want.Creations))
		}
	}
}

func TestACopyOfPartOfAGenerationHasWhatTheWholeHasThere(t *testing.T) {
	flight := startFlight(t)
	defer flight.Stop()
	start := time.Now().UnixNano()
	ids := append(switchOften(3000), proc.Goroutine())
	for range 100_000 { // These fill batches in which no goroutine starts.
		trace.Log(t.Context(), "", "")
	}
	time.Sleep(time.Millisecond)
	until := time.Now().UnixNano()
	whole, err := new(window.Copier).Read(flight, 0)
	if err != nil {
		t.Fatal(err)
	}
	const parts = 20
	isAnyLeftOut := false
	for i := range int64(parts) {
		from := start + (until-start)*i/parts
		part, err := new(window.Copier).Read(flight, from)
		if err != nil {
			t.Fatal(err)
		}
		got, want := scan(t, part, from, until, ids...), scan(t, whole, from, until, ids...)
		got.Events, want.Events = append(got.Events, got.Creations...), append(want.Events, want.Creations...)
		if !slices.Equal(stepsOf(got.Events), stepsOf(want.Events)) {
			t.Fatalf("from part %d on, the copy has %d events and the whole %d", i, len(got.Events), len(want.Events))
		}
		isAnyLeftOut = isAnyLeftOut || len(scan(t, part, 0, from).Creations) < len(scan(t, whole, 0, from).Creations)
	}
	if !isAnyLeftOut {
		t.Error("each copy has all that is before its time")
	}
}

func TestNoEventIsLostWhereGenerationsOverlap(t *testing.T) {
	flight := startFlight(t)
	defer flight.Stop()
	var raw bytes.Buffer
	done := make(chan error, 1)
	go func() {
		for range 30 {
			_, _ = flight.WriteTo(io.Discard) // Each call ends a generation.
		}
		_, err := flight.WriteTo(&raw)
		done <- err
	}()
	for len(done) == 0 {
		time.Sleep(time.Microsecond)
	}
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	w, err := window.Parse(raw.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	between := func(from, until int64) []inside.Event {
		own := map[int64]bool{proc.Goroutine(): true}
		result, err := w.Scan(window.Query{From: from, Until: until, Goroutines: own})
		if err != nil {
			t.Fatal(err)
		}
		return result.Events
	}
	all := between(w.Start()+1, math.MaxInt64)
	for _, e := range all[:min(len(all), 3000)] {
		if !slices.Contains(between(e.Time-1000, e.Time+1000), e) {
			t.Fatalf("a scan of its own time lacks %+v", e)
		}
	}
}

func TestACopyFromSomeTimeOnHasWhatTheWholeHasThere(t *testing.T) {
	flight := startFlight(t)
	defer flight.Stop()
	var copier window.Copier
	read := func(copyFrom, from, until int64) (start int64, events []inside.Event) {
		w, err := copier.Read(flight, copyFrom)
		if err != nil {
			t.Fatal(err)
		}
		own := map[int64]bool{proc.Goroutine(): true}
		result, err := w.Scan(window.Query{From: from, Until: until, Goroutines: own})
		if err != nil {
			t.Fatal(err)
		}
		window.Sort(result.Events)
		return w.Start(), result.Events
	}
	var times []int64
	for range 4 {
		times = append(times, time.Now().UnixNano())
		time.Sleep(time.Millisecond)
		read(0, 0, 0) // Each call ends a generation.
	}
	sameStep := func(a, b inside.Event) bool { return a.Time == b.Time && a.Kind == b.Kind }
	until := time.Now().UnixNano()
	for _, from := range times {
		wholeStart, whole := read(0, from, until)
		start, part := read(from, from, until)
		if start != wholeStart || len(whole) == 0 || !slices.EqualFunc(whole, part, sameStep) {
			t.Errorf("the whole has %d events from %d, the copy %d from %d", len(whole), wholeStart, len(part), start)
		}
	}
	if _, early := read(until, times[0], times[1]); len(early) > 0 {
		t.Errorf("a copy has %d events from long before its time", len(early))
	}
}

func TestAnotherVersionIsNamedAndDamageCausesNoPanic(t *testing.T) {
	_, err := window.Parse([]byte("go 1.99 trace\x00\x00\x00"))
	if !strings.Contains(fmt.Sprint(err), "go 1.99 trace") {
		t.Errorf("got %v", err)
	}
	data, random, refused := record(t), rand.New(rand.NewPCG(1, 2)), 0
	for range 500 {
		damaged := slices.Clone(data)
		for range 20 {
			damaged[16+random.IntN(len(data)-16)] = byte(random.Uint32())
		}
		w, err := window.Parse(damaged)
		if err == nil {
			_, err = w.Scan(window.Query{Until: math.MaxInt64, Goroutines: map[int64]bool{1: true}})
		}
		if err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
