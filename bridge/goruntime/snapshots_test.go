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

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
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
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(4 << 20)})
	requests := p.endCrowd()
	dir := t.TempDir()
	first := p.saveSnapshot(dir, "a.spanmark")
	checkHasEachSleepOnce(t, first)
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

func TestManySnapshotsGiveTheBufferOneEighthAndExportNoWaitTwice(t *testing.T) {
	const bufferSize = 1 << 20
	sampler := bridge.WithSampler(sdktrace.AlwaysSample())
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(bufferSize), sampler})
	p.endCrowd()
	for range 5 {
		checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
	}
	waits := spantest.Named(p.exported().all, "waiting for time.Sleep")
	if len(waits) == 0 || len(waits)*len(waits[0].Attr(marker.KeyStack)) > bufferSize/8 {
		t.Errorf("%d waits were exported", len(waits))
	}
	if distinct := len(sleepsIn(p.backend.Spans())); distinct != len(waits) {
		t.Errorf("%d of %d waits are distinct", distinct, len(waits))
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
		p := newPlan(choice{}, nil, 100)
		replay(events, spans, 50*ms, false, p)
		isOther := func(at placement) bool { return at.marker.Name != marker.TypeShortWaits }
		if sums := slices.DeleteFunc(p.repeatable.placements, isOther); len(sums) != want {
			t.Errorf("a parent that is explained up to %d gets %d sums, want %d", parentDone, len(sums), want)
		}
	}
}

func TestAssistsThatEndTogetherHaveTheirOwnIDs(t *testing.T) {
	p := newPlan(choice{}, nil, 100)
	p.addRanges([]window.Range{
		{Kind: window.Assist, Goroutine: 7, Start: 100, End: 500},
		{Kind: window.Assist, Goroutine: 8, Start: 200, End: 500},
		{Kind: window.Assist, Goroutine: 9, Start: 200, End: 500},
	}, nil, 0)
	digests := map[uint64]bool{}
	for _, at := range p.repeatable.placements {
		digests[at.digest] = true
	}
	if len(digests) != 3 {
		t.Errorf("3 assists have %d digests", len(digests))
	}
}
