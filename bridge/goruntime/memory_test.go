//go:build !spanmark_off

package goruntime

import (
	"context"
	"fmt"
	rtrace "runtime/trace"
	"slices"
	"sync"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// A span that lasts for long outlasts shortWindow.
const long = 5 * time.Second

var shortWindow = WithWindow(rtrace.FlightRecorderConfig{MinAge: 2 * time.Second})

func TestWaitsOutlastTheWindowOnlyInATraceThatIsKeptMeanwhile(t *testing.T) {
	p := startProgram(t, nil, shortWindow)
	work := func(context.Context) {
		time.Sleep(pause)
		time.Sleep(long)
	}
	var late sync.WaitGroup
	late.Go(func() { p.kept("kept late", work) })
	p.span(t.Context(), "kept early", func(ctx context.Context) {
		p.rec.Keep(ctx)
		work(ctx)
	})
	late.Wait()

	spans := p.exported()
	early := spans.one("kept early")
	sleeps := spans.waits(early, "sleep")
	if len(sleeps) != 2 || durationOf(sleeps[1]) < long {
		t.Errorf("the trace that was kept early has the waits %q, of %v", spans.waitNames("kept early"),
			spans.waited(early, blocking...))
	}
	root := spans.one("kept late")
	waits := spans.waits(root, blocking...)
	gaps := recordingtest.Events(spans.all, "waits not known")
	if len(waits) != 1 || waits[0].Attr(marker.KeyStartUnknown) != "true" || len(gaps) != 1 {
		t.Errorf("the trace that was kept late has the waits %q, and %d gaps", spans.waitNames("kept late"), len(gaps))
	}
}

func TestASpanThatOutlastsTheWindowKeepsItsGoroutinesAndChildren(t *testing.T) {
	const steps = 50
	// With that interval, only the explainer's own timer has the trace read in time.
	p := startProgram(t, []bridge.Option{bridge.WithExportInterval(time.Hour)}, shortWindow)
	keptEarly := func(name string, work func(context.Context)) func() { return func() { p.keptEarly(name, work) } }
	jobs, results := make(chan context.Context), make(chan int)
	var all sync.WaitGroup
	all.Go(func() {
		ctx := <-jobs
		for range steps {
			p.span(ctx, "job", func(context.Context) { time.Sleep(long / steps) })
		}
		close(results)
	})
	all.Go(keptEarly("waits for a pool", func(ctx context.Context) {
		jobs <- ctx
		<-results
	}))
	all.Go(keptEarly("starts goroutines", func(context.Context) {
		var group sync.WaitGroup
		group.Go(func() {
			time.Sleep(long)
			group.Go(func() { time.Sleep(pause) })
		})
		group.Go(func() {
			for range steps {
				time.Sleep(long / steps)
			}
		})
		group.Wait()
	}))
	all.Wait()

	spans := p.exported()
	want := slices.Repeat([]string{sleepingInBackground}, steps+2)
	if got := spans.waitNames("starts goroutines"); !slices.Equal(got, want) {
		t.Errorf("of %d waits it has %d: %q", len(want), len(got), slices.Compact(got))
	}
	if waited := spans.waited(spans.one("starts goroutines"), "sleep"); waited < 2*long+pause {
		t.Errorf("its goroutines have slept for %v", waited)
	}
	if waited := spans.waited(spans.one("waits for a pool"), blocking...); waited > long/2 {
		t.Errorf("the wait for the pool's spans counts as %v", waited)
	}
}

func TestALateSpanOfAKeptTraceAndASlowSampledOneOutlastTheWindow(t *testing.T) {
	const steps = 50
	p := startProgram(t, []bridge.Option{
		bridge.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample())),
		bridge.WithFlightMode(bridge.FlightMode{Slow: pause}),
	}, shortWindow)
	sampledUnder := func(traceID trace.TraceID) context.Context {
		return trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: traceID, SpanID: [8]byte{1}, TraceFlags: trace.FlagsSampled, Remote: true,
		}))
	}
	parents, other := map[string]context.Context{"sampled": sampledUnder([16]byte{1})}, sampledUnder([16]byte{2})
	p.kept("ends first", func(ctx context.Context) { parents["late"] = ctx })
	p.exported()
	var all sync.WaitGroup
	for name, parent := range parents {
		all.Go(func() {
			p.span(parent, name, func(ctx context.Context) {
				for range steps {
					time.Sleep(long / steps / 2)
					p.span(ctx, name+" step", func(context.Context) { time.Sleep(long / steps / 2) })
					for range 200 { // These seal the chunk that has the step.
						p.span(other, "other", func(context.Context) {})
					}
				}
			}, trace.WithTimestamp(time.Now().Add(-time.Second)))
		})
	}
	all.Wait()
	spans := p.exported()
	for name := range parents {
		if got := len(spans.waits(spans.one(name), "sleep")); got != steps {
			t.Errorf("the %s span has %d of %d waits", name, got, steps)
		}
		for _, step := range spantest.Named(spans.all, name+" step") {
			if got := len(spans.waits(step, "sleep")); got != 1 {
				t.Errorf("a step of the %s span has %d waits", name, got)
			}
		}
	}
}

func TestAWaitThatSeveralReadingsSeeIsOneAndKnowsWhoWasAhead(t *testing.T) {
	p := startProgram(t, nil)
	var mu sync.Mutex
	var all sync.WaitGroup
	for i, hold := range []time.Duration{2 * time.Second, 1200 * time.Millisecond} {
		all.Go(func() { p.span(t.Context(), fmt.Sprint("in line ", i), func(context.Context) { holdFor(&mu, hold) }) })
		time.Sleep(pause)
	}
	p.span(t.Context(), "waiter", func(ctx context.Context) {
		p.rec.Keep(ctx)
		passThrough(&mu)
	})
	all.Wait()

	spans := p.exported()
	waits := spans.waits(spans.one("waiter"), "lock")
	if len(waits) != 1 || linksOf(waits[0])[marker.LinkBehind] != spans.one("in line 0").SpanID() {
		t.Errorf("the waiter has the waits %q, or is behind another", spans.waitNames("waiter"))
	}
}

func TestAnOpenSpanIsDueBeforeABurstCanShrinkALongWindowPastIt(t *testing.T) {
	m := memory{reach: int64(time.Minute)}
	if due := time.Duration(m.dueAt(target(1, 0, 7, 0, never))); due > time.Second {
		t.Errorf("it is due after %v", due)
	}
}

func TestASpanThatIsReadSeveralTimesHasOneEventForEachStack(t *testing.T) {
	p := startProgram(t, nil, WithCPUSamples())
	p.span(t.Context(), "hot", func(ctx context.Context) {
		p.rec.Keep(ctx)
		for range 3 {
			spin(200)
			recordingtest.Snapshot(t, p.rec)
		}
	})
	for where, spans := range map[string][]spantest.Span{
		"exported": p.exported().all, "in a snapshot": recordingtest.Snapshot(t, p.rec),
	} {
		hot := spanList{t, spans}.one("hot")
		events := recordingtest.Events([]spantest.Span{hot}, marker.TypeSample)
		stacks := map[string]bool{}
		for _, e := range events {
			stacks[spantest.Attr(e.Attributes(), marker.KeyStack)] = true
		}
		if len(stacks) != len(events) || sampled(hot, "spin") == 0 {
			t.Errorf("%s it has %d events for %d stacks", where, len(events), len(stacks))
		}
	}
}
