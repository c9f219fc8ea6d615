//go:build !spanmark_off

package goruntime

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func passThrough(mu *sync.Mutex) {
	mu.Lock()
	defer mu.Unlock()
	runtime.KeepAlive(mu)
}

func holdFor(mu *sync.Mutex, d time.Duration) {
	mu.Lock()
	defer mu.Unlock()
	time.Sleep(d)
}

// convoy has "victim" queue for a lock behind "bystander", which waits for "holder". That has
// itself waited, for "earlier".
func (p *program) convoy() {
	var store, other sync.Mutex
	var all sync.WaitGroup
	request := func(name string, work func(context.Context)) {
		all.Go(func() { p.span(p.t.Context(), name, work) })
		time.Sleep(pause)
	}
	request("earlier", func(context.Context) { holdFor(&other, 2*pause) })
	request("holder", func(context.Context) {
		passThrough(&other)
		holdFor(&store, 5*pause)
	})
	time.Sleep(pause)
	request("bystander", func(context.Context) { holdFor(&store, time.Millisecond) })
	p.kept("victim", func(context.Context) { passThrough(&store) })
	all.Wait()
}

func TestAConvoyNamesItsHolderAndKeepsItsTrace(t *testing.T) {
	p := startProgram(t, nil)
	p.convoy()
	spans := p.exported()

	victim, holder := spans.one("victim"), spans.one("holder")
	waits := spans.waits(victim, "lock")
	if len(waits) != 1 {
		t.Fatalf("the victim has the waits %q", spans.waitNames("victim"))
	}
	wait := waits[0]
	if links := linksOf(wait); links[marker.LinkBehind] != holder.SpanID() || links[marker.LinkEndedBy].IsEmpty() {
		t.Errorf("the wait links to %v, and the holder is %v", links, holder.SpanID())
	}
	for key, want := range map[string]string{
		marker.KeyStack: "passThrough", marker.KeyEndedByStack: "holdFor", marker.KeyBehindStack: "waits_test.go",
		marker.KeyKeptReason: "call", marker.KeyType: marker.TypeWait,
	} {
		if got := wait.Attr(key); !strings.Contains(got, want) {
			t.Errorf("%s is %q, want %q in it", key, got, want)
		}
	}
	if wait.Name() != "waiting for sync.Mutex" || durationOf(wait) < durationOf(victim)/2 {
		t.Errorf("%s took %v of %v", wait.Name(), durationOf(wait), durationOf(victim))
	}

	// The holder has its own waits, and keeps no further trace.
	want := []string{"waiting for sync.Mutex", "waiting for time.Sleep"}
	if got := spans.waitNames("holder"); !slices.Equal(got, want) || holder.Attr(marker.KeyKeptReason) != "holder" {
		t.Errorf("the holder is kept as %q, with the waits %q", holder.Attr(marker.KeyKeptReason), got)
	}
	if n := len(spantest.Named(spans.all, "earlier")) + len(spantest.Named(spans.all, "bystander")); n != 0 {
		t.Errorf("%d more traces are kept", n)
	}

	// A snapshot repeats none of it, and explains the others.
	snapshot := spanList{t, recordingtest.Snapshot(t, p.rec)}
	for _, name := range []string{"victim", "bystander"} {
		if waits := snapshot.waits(snapshot.one(name), "lock"); len(waits) != 1 {
			t.Errorf("in a snapshot, %s has the waits %q", name, snapshot.waitNames(name))
		}
	}
	first := snapshot.waits(snapshot.one("bystander"), "lock")[0]
	if links := linksOf(first); len(links) != 1 || links[marker.LinkEndedBy] != holder.SpanID() {
		t.Errorf("the first in the queue links to %v", links)
	}
}

func TestRedactingStacksHidesThoseOfOtherGoroutinesToo(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithRedaction(marker.KeyStack)})
	p.convoy()
	spans := p.exported()
	for key, value := range spans.waits(spans.one("victim"), "lock")[0].Attributes().All() {
		if strings.Contains(value.AsString(), "waits_test.go") {
			t.Errorf("%s has a stack", key)
		}
	}
}

func TestEachWaitHasItsReasonUnderTheInnermostSpan(t *testing.T) {
	p := startProgram(t, nil)
	var rw sync.RWMutex
	var group sync.WaitGroup
	one, two := make(chan int), make(chan int)
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(pause) }))
	defer server.Close()
	rw.Lock()
	group.Add(1)
	go func() {
		for _, step := range []func(){rw.Unlock, func() { one <- 1 }, func() { two <- 2 }, group.Done} {
			time.Sleep(pause)
			step()
		}
	}()
	p.kept("request", func(ctx context.Context) {
		rw.RLock()
		<-one
		p.span(ctx, "inner", func(context.Context) {
			select {
			case <-two:
			case <-one:
			}
		})
		group.Wait()
		time.Sleep(pause)
		p.span(ctx, "call", func(context.Context) {
			if answer, err := server.Client().Get(server.URL); err == nil {
				_ = answer.Body.Close()
			}
		}, trace.WithSpanKind(trace.SpanKindClient))
	})

	spans := p.exported()
	for name, want := range map[string][]string{
		"request": {
			"waiting for sync.RWMutex", "waiting for a channel", "waiting for sync.WaitGroup", "waiting for time.Sleep",
		},
		"inner": {"waiting for a select"},
		"call":  nil, // A client span is itself the wait for its answer.
	} {
		if got := spans.waitNames(name); !slices.Equal(got, want) {
			t.Errorf("%s has the waits %q, want %q", name, got, want)
		}
	}
}

func TestGoroutinesCountForTheSpanThatStartedThem(t *testing.T) {
	p := startProgram(t, nil)
	sleep := func(context.Context) { time.Sleep(pause) }
	idle := make(chan int)
	defer close(idle)
	p.kept("starts a goroutine", func(ctx context.Context) {
		var group sync.WaitGroup
		go func() { <-idle }()
		group.Go(func() { group.Go(func() { sleep(ctx) }) })
		group.Wait()
	})
	p.kept("waits for a child", func(ctx context.Context) {
		var group sync.WaitGroup
		group.Go(func() { p.span(ctx, "child", sleep) })
		group.Wait()
	})
	jobs, results := make(chan context.Context), make(chan int)
	go func() {
		p.span(<-jobs, "job", sleep)
		close(results)
	}()
	p.kept("waits for a pool", func(ctx context.Context) {
		jobs <- ctx
		<-results
	})
	p.kept("hands a span over", func(ctx context.Context) {
		_, handed := p.rec.TracerProvider().Tracer("test").Start(ctx, "handed over")
		time.AfterFunc(3*pause, func() { handed.End() })
		time.Sleep(pause)
		time.Sleep(4 * pause)
	})

	spans := p.exported()
	for name, want := range map[string][]string{
		"starts a goroutine": {sleepingInBackground},
		"waits for a child":  nil, "child": {sleeping},
		"hands a span over": {sleeping, sleeping}, "handed over": nil,
		"job": {sleeping},
	} {
		if got := spans.waitNames(name); !slices.Equal(got, want) {
			t.Errorf("%s has the waits %q, want %q", name, got, want)
		}
	}
	// A busy machine can be slow to start the worker, which is a wait of its own.
	if waited := spans.waited(spans.one("waits for a pool"), blocking...); waited >= pause {
		t.Errorf("the wait for the pool's span counts as %v", waited)
	}
}

func TestAStarvedSchedulerShowsAsWaitingForAProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	p := startProgram(t, nil)
	busy, stop := context.WithCancel(t.Context())
	var hogs sync.WaitGroup
	for range 8 {
		hogs.Go(func() {
			for busy.Err() == nil {
				spin(1)
			}
		})
	}
	p.kept("request", func(context.Context) { spin(80) })
	stop()
	hogs.Wait()

	spans := p.exported()
	request := spans.one("request")
	waits := spans.waits(request, "processor")
	if waited := spans.waited(request, "processor"); len(waits) == 0 || waited < durationOf(request)/2 {
		t.Fatalf("%d waits for a processor took %v of %v", len(waits), waited, durationOf(request))
	}
	if name := waits[0].Name(); name != "waiting for a processor" {
		t.Errorf("a wait is named %q", name)
	}
}

func TestASlowSampledTraceIsExplainedToo(t *testing.T) {
	p := startProgram(t, []bridge.Option{
		bridge.WithSampler(sdktrace.AlwaysSample()), bridge.WithFlightMode(bridge.FlightMode{Slow: 4 * pause}),
	})
	p.span(t.Context(), "quick", func(context.Context) { time.Sleep(2 * time.Millisecond) })
	p.span(t.Context(), "slow", func(context.Context) { time.Sleep(4 * pause) })
	spans := p.exported()
	waits := spans.waits(spans.one("slow"), "sleep")
	if len(waits) != 1 || waits[0].Attr(marker.KeyKept) != "" || spans.waitNames("quick") != nil {
		t.Errorf("the waits are %q and %q", spans.waitNames("slow"), spans.waitNames("quick"))
	}
}

func TestAThousandSampledTracesThatAreSlowAtOnceAreAllExplained(t *testing.T) {
	const requests = 1000
	p := startProgram(t, []bridge.Option{
		bridge.WithSampler(sdktrace.AlwaysSample()), bridge.WithFlightMode(bridge.FlightMode{Slow: pause}),
	})
	var all sync.WaitGroup
	for range requests {
		all.Go(func() { p.span(t.Context(), "slow", func(context.Context) { time.Sleep(2 * pause) }) })
	}
	all.Wait()
	spans := p.exported()
	explained := map[string]bool{}
	for _, wait := range spantest.Named(spans.all, "waiting for time.Sleep") {
		explained[wait.TraceID().String()] = true
	}
	if len(explained) != requests {
		t.Errorf("%d traces have their wait", len(explained))
	}
}

func TestASnapshotEndsThoughItsMarkersWaitForTheKeeper(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBlocking(), bridge.WithBufferSize(1 << 20)})
	load, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	for range 40 {
		workers.Go(func() {
			for load.Err() == nil {
				p.span(load, "request", func(ctx context.Context) {
					for range 100 {
						p.span(ctx, "step", func(context.Context) {})
					}
					time.Sleep(2 * time.Millisecond)
				})
			}
		})
	}
	for range 20 {
		p.kept("kept", func(context.Context) { time.Sleep(20 * time.Millisecond) })
		if err := p.rec.Snapshot(io.Discard); err != nil {
			t.Error(err)
		}
	}
	stop()
	workers.Wait()
}

func TestWaitsThatFindNoRoomAreReported(t *testing.T) {
	var reports recordertest.ErrorLog
	otel.SetErrorHandler(&reports)
	p := startProgram(t, nil, WithMaxIntervals(1))
	p.kept("request", func(context.Context) {
		time.Sleep(pause / 10)
		time.Sleep(pause)
	})
	p.exported()
	report := reports.Await()
	if !strings.Contains(report, "see WithMaxIntervals") {
		t.Errorf("the report is %q", report)
	}
}

func TestAHangHasItsWaitSoFarAndLaterTheRest(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithSnapshotOnHang(pause, t.TempDir())})
	release := make(chan int)
	var request sync.WaitGroup
	request.Go(func() { p.span(t.Context(), "request", func(context.Context) { <-release }) })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(pause) {
		if len(spantest.Named(p.exported().all, "hang")) > 0 {
			break
		}
	}
	soFar := spantest.Named(p.exported().all, "waiting for a channel")
	time.Sleep(pause)
	close(release)
	request.Wait()
	if len(soFar) == 0 || soFar[0].Attr(marker.KeyWaitOngoing) != "true" {
		t.Errorf("while it hung, %d waits were exported", len(soFar))
	}

	spans := p.exported()
	whole := spans.one("request")
	if waited := spans.waited(whole, "channel"); waited > durationOf(whole) || waited < durationOf(whole)-pause/2 {
		t.Errorf("the parts of the wait take %v of %v", waited, durationOf(whole))
	}
}
