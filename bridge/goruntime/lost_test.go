//go:build !spanmark_off

package goruntime

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
)

func TestWhatAJobHasHandedBackComesOnceThoughTheRingWrapsBetweenTwoRecordings(t *testing.T) {
	read := func(p *program) { p.kept("causes a reading", func(context.Context) {}); p.exported() }
	for name, beforeReading := range map[string]func(p *program){
		"the job is read after its end": func(*program) {},
		"the ring loses the job first":  func(p *program) { p.wrapRing() },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 18), bridge.WithDir(dir)}, wholeTest)
			want := map[string]int{"request": 5, "job": 0, "step": 0}
			p.span(t.Context(), "request", func(ctx context.Context) {
				job := p.start(ctx, "job", trace.WithNewRoot())
				step := p.start(ctx, "step", trace.WithNewRoot())
				sleepBriefly(5)
				p.saveSnapshot(dir, "a.spanmark")
				elsewhere(func() {
					for _, handedOver := range []trace.Span{step, job} {
						handedOver.End()
						beforeReading(p)
						recordingtest.Snapshot(t, p.rec)
					}
					p.wrapRing()
					p.rec.Keep(ctx)
					read(p)
					checkSleeps(t, "after a kill", inputtest.Spans(t, leftByAKill(t, dir)), want)
					p.saveSnapshot(dir, "b.spanmark")
					checkSleeps(t, "while the request is open", inputtest.Spans(t, dir), want)
				})
			})
			p.saveSnapshot(dir, "c.spanmark")
			if err := os.Remove(filepath.Join(dir, "b.spanmark")); err != nil {
				t.Fatal(err)
			}
			checkSleeps(t, "after its end", inputtest.Spans(t, dir), want)
		})
	}
}

func TestALostRequestKeepsWhatASnapshotGaveItThoughAJobIsOpenAroundIt(t *testing.T) {
	for name, isForeseen := range map[string]bool{"the job seems handed over": true, "it does not": false} {
		t.Run(name, func(t *testing.T) {
			p, dir := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 18)}, wholeTest), t.TempDir()
			var job trace.Span
			if isForeseen {
				p.span(t.Context(), "earlier request", func(ctx context.Context) { job = p.start(ctx, "job") })
			} else {
				job = p.start(t.Context(), "job")
			}
			p.span(t.Context(), "request", func(context.Context) {
				sleepBriefly(5)
				p.saveSnapshot(dir, "a.spanmark")
			})
			elsewhere(p.wrapRing)
			p.saveSnapshot(dir, "b.spanmark")
			want := map[string]int{"request": 5, "job": 0}
			if isForeseen {
				checkSleeps(t, "while the job is open", inputtest.Spans(t, dir), want)
			} else {
				checkSleeps(t, "while the job is open", inputtest.Spans(t, dir), map[string]int{"request": 0, "job": 5})
			}
			elsewhere(func() { job.End() })
			p.saveSnapshot(dir, "c.spanmark")
			checkSleeps(t, "once it is handed over", inputtest.Spans(t, dir), want)
		})
	}
}

func TestAJobDoesNotShowAgainWhatASnapshotGaveTheLostRequestAroundIt(t *testing.T) {
	p, dir := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 18)}, wholeTest), t.TempDir()
	p.handOver(t.Context(), "habit", func() {})
	var job trace.Span
	p.span(t.Context(), "request", func(context.Context) {
		job = p.start(t.Context(), "habit")
		sleepBriefly(5)
		p.saveSnapshot(dir, "a.spanmark")
	})
	defer job.End()
	elsewhere(p.wrapRing)
	job.SetName("job")
	p.saveSnapshot(dir, "b.spanmark")
	checkSleeps(t, "together", inputtest.Spans(t, dir), map[string]int{"request": 5, "job": 0})
}
