//go:build !spanmark_off

package goruntime

import (
	"context"
	"maps"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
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

func TestASnapshotOfOpenSpansLeavesThemAllTheirWaits(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(4 << 20)})
	haveSlept, isSaved := make(chan struct{}, crowdRequests), make(chan struct{})
	var snapshot []spantest.Span
	go func() {
		defer close(isSaved)
		<-haveSlept
		snapshot = recordingtest.Snapshot(t, p.rec)
	}()
	p.runCrowd(func(ctx context.Context) {
		haveSlept <- struct{}{}
		<-isSaved
		p.rec.Keep(ctx)
	})
	checkHasEachSleepOnce(t, snapshot)
	checkHasEachSleepOnce(t, p.exported().all)
}

func TestSnapshotsExportNoWaitOfASampledTraceTwice(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(4 << 20), bridge.WithSampler(sdktrace.AlwaysSample())})
	p.endCrowd()
	for range 5 { // Each gives the buffer another eighth.
		checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
	}
	checkHasEachSleepOnce(t, p.exported().all)
}
