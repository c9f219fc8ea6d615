//go:build !spanmark_off

package goruntime

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// endCrowd makes the crowd's requests without keeping any, and returns their contexts.
func (p *program) endCrowd() <-chan context.Context {
	requests := make(chan context.Context, crowdRequests)
	defer close(requests)
	p.runCrowd(func(ctx context.Context) { requests <- ctx })
	return requests
}

// keepCrowdAnd calls then once, while all the crowd's requests are kept and still open.
func (p *program) keepCrowdAnd(then func()) {
	var once sync.Once
	var kept sync.WaitGroup
	kept.Add(crowdRequests)
	p.runCrowd(func(ctx context.Context) {
		p.rec.Keep(ctx)
		kept.Done()
		kept.Wait()
		once.Do(then)
	})
}

func TestASnapshotHasTheWaitsThatTheBufferHasNoRoomFor(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20)})
	requests := p.endCrowd()
	dir := t.TempDir()
	first := p.saveSnapshot(dir, "a.spanmark")
	checkHasEachSleepOnce(t, first)
	p.monitor.Stop() // Nothing can be found again.
	p.checkSomeAreOutsideTheRing()
	checkHasEachSleepOnce(t, p.saveSnapshot(dir, "b.spanmark"))

	for ctx := range requests {
		p.rec.Keep(ctx)
	}
	exported := p.exported().all
	checkHasEachSleepOnce(t, exported)
	if !maps.Equal(sleepsIn(exported), sleepsIn(first)) {
		t.Error("the waits that were exported have other ids than those of the snapshot")
	}
	p.saveSnapshot(dir, "c.spanmark")
	checkHasEachSleepOnce(t, inputtest.Spans(t, dir))
}

func TestASnapshotOfOpenSpansLeavesThemAllTheirWaitsAndTheBufferItsHistory(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20)})
	p.span(t.Context(), "history", func(context.Context) {})
	var first, second []spantest.Span
	var once sync.Once
	p.runCrowd(func(ctx context.Context) {
		once.Do(func() {
			first = recordingtest.Snapshot(t, p.rec)
			if err := p.rec.ForceFlush(ctx); err != nil { // This would move all pending waits to the ring.
				t.Error(err)
			}
			second = recordingtest.Snapshot(t, p.rec)
		})
		p.rec.Keep(ctx)
	})
	checkHasEachSleepOnce(t, first)
	checkHasEachSleepOnce(t, second)
	spanList{t, second}.one("history")
	if exported := p.exported().all; !maps.Equal(sleepsIn(exported), sleepsIn(first)) {
		t.Errorf("the %d waits that were exported are not those of the snapshot", len(sleepsIn(exported)))
	}
}

func TestASampledTraceIsExportedWithAllThatSnapshotsHaveFound(t *testing.T) {
	sampler := bridge.WithSampler(sdktrace.AlwaysSample())
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20), sampler})
	p.endCrowd()
	p.checkSomeAreOutsideTheRing()
	for range 5 {
		checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
	}
	checkHasEachSleepOnce(t, p.exported().all)
}

func TestWaitsThatAreLargerThanTheRingPassThroughItAndLeaveItsSpans(t *testing.T) {
	for name, send := range map[string]func(*program){
		"in a flush":   func(p *program) { p.exported() },
		"with no call": (*program).awaitCrowdsWaits,
	} {
		t.Run(name, func(t *testing.T) {
			sampler := bridge.WithSampler(sdktrace.AlwaysSample())
			p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 19), sampler})
			p.endCrowd()
			p.checkSomeAreOutsideTheRing()
			send(p)
			checkHasEachSleepOnce(t, p.backend.Spans())
			checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
			if m := p.rec.Stats().Markers; m.Lost() > 0 {
				t.Errorf("the markers are %+v", m)
			}
		})
	}
}

func TestPastItsLimitASnapshotPrefersKeptTracesAndTellsEachOtherWhatItLacks(t *testing.T) {
	var reports recordertest.ErrorLog
	otel.SetErrorHandler(&reports)
	sampler := bridge.WithSampler(sdktrace.ParentBased(sdktrace.AlwaysSample()))
	p := startProgram(t, []bridge.Option{sampler}, WithMaxIntervals(200))
	unsampled := trace.NewSpanContext(trace.SpanContextConfig{TraceID: [16]byte{1}, SpanID: [8]byte{1}, Remote: true})
	var spans spanList
	p.span(trace.ContextWithSpanContext(t.Context(), unsampled), "kept", func(ctx context.Context) {
		time.Sleep(2 * time.Millisecond) // That is shorter than any of the crowd's.
		p.endCrowd()
		p.rec.Keep(ctx)
		spans = spanList{t, recordingtest.Snapshot(t, p.rec)}
	})
	if len(spans.waits(spans.one("kept"), "sleep")) != 1 {
		t.Error("the kept request lacks its wait")
	}
	for _, request := range spantest.Named(spans.all, "request") {
		told := int64(len(spans.waits(request, "sleep")))
		for _, e := range recordingtest.Events([]spantest.Span{request}, "waits left out") {
			told += number(e.Attributes(), inside.KeyOmittedCount)
		}
		if told < crowdWaits {
			t.Errorf("a request tells of %d waits", told)
		}
	}
	if report := reports.Await(); !strings.Contains(report, "WithMaxIntervals") {
		t.Errorf("the report is %q", report)
	}
}

func TestSnapshotsLeaveARecorderWithoutADestinationItsHistory(t *testing.T) {
	p := &program{t: t, rec: recordingtest.NewRecorder(t, bridge.WithBufferSize(1<<18))}
	defer Start(p.rec).Stop()
	p.endCrowd() // Its waits are larger than the buffer.
	for range 3 {
		checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
		time.Sleep(time.Second) // Pending waits would enter the ring meanwhile.
	}
}

func TestASnapshotAfterShutdownHasAllItsWaits(t *testing.T) {
	for _, sampler := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
		p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20), bridge.WithSampler(sampler)})
		p.keepCrowdAnd(func() {
			if err := p.rec.Shutdown(t.Context()); err != nil {
				t.Error(err)
			}
			checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
		})
		p.monitor.Stop()
	}
}

func TestTheWaitsOfAHungTraceAreExportedOnlyOnceItIsKept(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20)})
	var hung []trace.TraceID
	var requests []context.Context
	for ctx := range p.endCrowd() {
		hung, requests = append(hung, trace.SpanContextFromContext(ctx).TraceID()), append(requests, ctx)
	}
	p.explainer().ExplainHangs(hung)
	p.monitor.Stop()
	p.checkSomeAreOutsideTheRing()
	if waits := spantest.Named(p.exported().all, "waiting for time.Sleep"); len(waits) > 0 {
		t.Errorf("%d waits are exported", len(waits))
	}
	for _, ctx := range requests {
		p.rec.Keep(ctx)
	}
	spans := p.exported().all
	checkHasEachSleepOnce(t, spans)
	for _, wait := range spantest.Named(spans, "waiting for time.Sleep") {
		if got := wait.Attr(marker.KeyKeptReason); got != "call" {
			t.Fatalf("a wait was kept for the reason %q", got)
		}
	}
}

func TestATraceThatSnapshotsCameTooLateForSaysThatItsWaitsAreNotKnown(t *testing.T) {
	p := startProgram(t, nil)
	p.monitor.Stop()
	var ended context.Context
	p.span(t.Context(), "ended", func(ctx context.Context) { ended = ctx; time.Sleep(pause) })
	p.span(t.Context(), "open", func(open context.Context) {
		time.Sleep(pause)
		t.Cleanup(Start(p.rec).Stop) // Its window begins here.
		recordingtest.Snapshot(t, p.rec)
		p.rec.Keep(ended)
		p.rec.Keep(open)
		p.exported()
	})
	spans := p.exported()
	for _, name := range []string{"ended", "open"} {
		if gaps := recordingtest.Events([]spantest.Span{spans.one(name)}, "waits not known"); len(gaps) != 1 {
			t.Errorf("the span %q has %d gaps", name, len(gaps))
		}
	}
}

func TestAHandedOverChildGivesBackItsShortWaitsOnce(t *testing.T) {
	const ms = int64(time.Millisecond)
	events := []inside.Event{
		{Time: 10 * ms, Goroutine: 7, Kind: inside.Stop, Cause: inside.Lock},
		{Time: 11*ms - 1, Goroutine: 7, Kind: inside.Run},
		{Time: 12 * ms, Goroutine: 7, Kind: inside.Stop, Cause: inside.Lock},
		{Time: 13*ms - 1, Goroutine: 7, Kind: inside.Run},
		{Time: 14 * ms, Goroutine: 7, Kind: inside.Stop, Cause: inside.Sleep}, // The child ends meanwhile.
		{Time: 30 * ms, Goroutine: 7, Kind: inside.Run},
	}
	for parentDone, want := range map[int64]int{0: 1, 25 * ms: 0} {
		spans := linked(target(1, 0, 7, ms, 40*ms), target(2, 1, 7, 5*ms, 20*ms))
		spans[0].Done, spans[1].MayBeHandedOver = parentDone, true
		p := &plan{limit: 100}
		replay(findings{events: events}, spans, p.addMarker)
		isOther := func(at placement) bool { return at.marker.Name != marker.TypeShortWaits }
		if sums := slices.DeleteFunc(p.placements, isOther); len(sums) != want {
			t.Errorf("a parent that is explained up to %d gets %d sums, want %d", parentDone, len(sums), want)
		}
	}
}
