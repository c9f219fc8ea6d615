//go:build !spanmark_off

package goruntime

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func (p *program) start(ctx context.Context, name string, o ...trace.SpanStartOption) trace.Span {
	_, span := p.rec.TracerProvider().Tracer("test").Start(ctx, name, o...)
	return span
}

// keptEarly runs a request whose trace is kept from its start, and so is read while it is open.
func (p *program) keptEarly(name string, work func(context.Context)) {
	p.span(p.t.Context(), name, func(ctx context.Context) {
		p.rec.Keep(ctx)
		work(ctx)
	})
}

// sleepAcrossReadings sleeps so many times, for two and a half seconds in all.
func sleepAcrossReadings(times int) {
	for range times {
		time.Sleep(2500 * time.Millisecond / time.Duration(times))
	}
}

const sleeping, sleepingInBackground = "waiting for time.Sleep", "waiting for time.Sleep, in the background"

func TestAJobThatEndsJustBeforeItsStarterWakesHasNoneOfThatOnesWaits(t *testing.T) {
	p := startProgram(t, nil)
	for range 30 {
		p.kept("request", func(ctx context.Context) {
			var done sync.WaitGroup
			job := p.start(ctx, "job")
			done.Go(func() { defer job.End(); time.Sleep(20 * time.Millisecond) })
			time.Sleep(5 * time.Millisecond)
			done.Wait()
		})
	}
	spans := p.exported()
	for _, request := range spantest.Named(spans.all, "request") {
		if waits := spans.waits(request, "sleep", "sync"); len(waits) != 1 || waits[0].Name() != sleeping {
			t.Fatalf("a request has %d waits", len(waits))
		}
	}
}

func TestARequestHasItsOwnWaitsWhateverWasOpenAtEachReading(t *testing.T) {
	const sleeps = 10
	p := startProgram(t, nil)
	var all sync.WaitGroup
	run := func(name string, work func(context.Context)) { all.Go(func() { p.keptEarly(name, work) }) }
	run("hands over", func(ctx context.Context) {
		job := p.start(ctx, "job")
		time.AfterFunc(2*time.Second, func() { job.End() })
		sleepAcrossReadings(sleeps)
	})
	run("ends before its job", func(ctx context.Context) {
		job := p.start(ctx, "later job")
		all.Go(func() { defer job.End(); time.Sleep(4 * time.Second) })
		sleepAcrossReadings(sleeps)
	})
	run("backdates", func(ctx context.Context) {
		began := time.Now()
		sleepAcrossReadings(sleeps)
		p.start(ctx, "backdated", trace.WithTimestamp(began)).End()
	})
	all.Wait()

	spans := p.exported()
	own := slices.Repeat([]string{sleeping}, sleeps)
	for name, want := range map[string][]string{
		"hands over": own, "job": nil, "ends before its job": own, "later job": {sleepingInBackground},
	} {
		if got := spans.waitNames(name); !slices.Equal(got, want) {
			t.Errorf("%s has the waits %q", name, got)
		}
	}
	if got := append(spans.waitNames("backdates"), spans.waitNames("backdated")...); !slices.Equal(got, own) {
		t.Errorf("a request and its backdated child have the waits %q", got)
	}
}

func TestWhatWasHeldForAStepAfterItsBackdatedEndGoesToTheRequest(t *testing.T) {
	p := startProgram(t, nil)
	p.keptEarly("request", func(ctx context.Context) {
		step := p.start(ctx, "step")
		sleepBriefly(2)
		end := time.Now()
		spin(1)
		sleepBriefly(3)
		recordingtest.Snapshot(t, p.rec)
		step.End(trace.WithTimestamp(end))
	})
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": 3, "step": 2})
}

func TestShortWaitsAddUpAcrossReadings(t *testing.T) {
	p := startProgram(t, nil)
	p.keptEarly("request", func(context.Context) {
		for range 3 {
			waitBriefly(5) // That alone is less than is told of.
			time.Sleep(1100 * time.Millisecond)
		}
	})
	spans := p.exported()
	request := spans.one("request")
	if sums := recordingtest.Events([]spantest.Span{request}, marker.TypeShortWaits); len(sums) > 1 {
		t.Errorf("it has %d sums", len(sums))
	}
	if waited := spans.waited(request, "channel", "processor"); waited < time.Millisecond {
		t.Errorf("it has waited for %v", waited)
	}
}

func TestWhatIsHeldForAnOpenSpanOutlastsAKillAndStopAndKeepsAHolder(t *testing.T) {
	const sleeps = 10
	dir := t.TempDir()
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir)})
	var left string
	p.holdUp(func(ctx context.Context) {
		p.rec.Keep(ctx)
		sleepAcrossReadings(sleeps)
		p.kept("causes a reading", func(context.Context) {})
		var sent spanList
		// On this goroutine a flush's goroutines, and their waits for locks, would count for the span.
		elsewhere(func() { sent = p.exported() })
		sent.one("holder")
		left = leftByAKill(t, dir)
		elsewhere(p.monitor.Stop)
	})
	for where, spans := range map[string][]spantest.Span{
		"after Stop": p.exported().all, "after a kill": recoverFrom(t, left),
	} {
		list := spanList{t, spans}
		waiter := list.one("waiter")
		if got := len(list.waits(waiter, "sleep")); got != sleeps || len(list.waits(waiter, "lock")) != 1 {
			t.Errorf("%s the waits are %q", where, list.waitNames("waiter"))
		}
	}
	p.exported()
	if again := spantest.Named(recoverFrom(t, leftByAKill(t, dir)), sleeping); len(again) > 0 {
		t.Errorf("the file still owes %d waits", len(again))
	}
}
