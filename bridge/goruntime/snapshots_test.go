//go:build !spanmark_off

package goruntime

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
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

func TestASnapshotPastItsLimitTakesNoWaitFromATraceThatIsKeptLater(t *testing.T) {
	const limit = 200
	p := startProgram(t, nil, WithMaxIntervals(limit))
	requests := p.endCrowd()
	if got := len(sleepsIn(recordingtest.Snapshot(t, p.rec))); got == 0 || got > limit {
		t.Errorf("the snapshot has %d waits", got)
	}
	p.rec.Keep(<-requests)
	if got := len(spantest.Named(p.exported().all, "waiting for time.Sleep")); got != crowdWaits {
		t.Errorf("the kept request has %d waits, want %d", got, crowdWaits)
	}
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
	sampler := bridge.WithSampler(sdktrace.AlwaysSample())
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20), sampler})
	p.endCrowd()
	if err := p.rec.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
}

func TestTheWaitsOfAHungTraceEnterTheRingOnlyIfItIsKept(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 20)})
	explainer := snapshothook.Of(p.rec.TracerProvider()).Explainer()
	var hung []trace.TraceID
	var requests []context.Context
	for ctx := range p.endCrowd() {
		hung, requests = append(hung, trace.SpanContextFromContext(ctx).TraceID()), append(requests, ctx)
	}
	explainer.ExplainHangs(hung)
	p.monitor.Stop()
	p.exported() // This moves all pending waits to the ring.
	p.checkSomeAreOutsideTheRing()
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
		defer Start(p.rec).Stop() // Its window begins here.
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
		spans[0].Done = parentDone
		p := newPlan(choice{}, 100)
		replay(events, spans, 50*ms, false, p)
		isOther := func(at placement) bool { return at.marker.Name != marker.TypeShortWaits }
		if sums := slices.DeleteFunc(p.placements, isOther); len(sums) != want {
			t.Errorf("a parent that is explained up to %d gets %d sums, want %d", parentDone, len(sums), want)
		}
	}
}
