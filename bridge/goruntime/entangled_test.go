//go:build !spanmark_off

package goruntime

import (
	"context"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

func TestAJobInATraceOfItsOwnHandsBackItsStartersWaitsWithTheirHolders(t *testing.T) {
	for name, meanwhile := range map[string]func(*program, context.Context){
		"a reading":  func(p *program, _ context.Context) { time.Sleep(1500 * time.Millisecond); p.exported() },
		"a snapshot": func(p *program, _ context.Context) { recordingtest.Snapshot(p.t, p.rec) },
		"a hang":     (*program).hang,
		"Stop":       func(p *program, _ context.Context) { p.monitor.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, nil)
			var mu sync.Mutex
			var holder sync.WaitGroup
			holder.Go(func() { p.span(t.Context(), "holder", func(context.Context) { holdFor(&mu, 2*pause) }) })
			time.Sleep(pause)
			p.keptEarly("request", func(ctx context.Context) {
				job := p.start(ctx, "job", trace.WithNewRoot())
				passThrough(&mu)
				sleepBriefly(5)
				holder.Wait()
				elsewhere(func() { meanwhile(p, ctx); job.End() })
			})
			spans := p.exported()
			checkSleeps(t, "exported,", spans.all, map[string]int{"request": 5})
			if spans.one("holder"); len(spantest.Named(spans.all, "job")) > 0 {
				t.Error("the job is kept")
			}
		})
	}
}

func TestARequestGetsItsWaitsThoughItsJobsTraceWasKeptFirst(t *testing.T) {
	for _, hasSnapshot := range []bool{false, true} {
		p := startProgram(t, nil)
		p.span(t.Context(), "request", func(ctx context.Context) {
			job := p.start(ctx, "job", trace.WithNewRoot())
			sleepBriefly(5)
			if hasSnapshot {
				recordingtest.Snapshot(t, p.rec)
			}
			p.rec.Keep(trace.ContextWithSpan(ctx, job))
			elsewhere(func() { job.End(); p.exported() })
		})
		checkSleeps(t, "in the end", recordingtest.Snapshot(t, p.rec), map[string]int{"request": 5, "job": 0})
		p.monitor.Stop()
	}
}

func TestARequestGetsItsWaitsThoughAKeptJobHasOutlastedIt(t *testing.T) {
	p := startProgram(t, nil)
	var job trace.Span
	p.span(t.Context(), "request", func(ctx context.Context) {
		job = p.start(ctx, "job", trace.WithNewRoot())
		sleepBriefly(5)
	})
	defer job.End()
	p.rec.Keep(trace.ContextWithSpan(t.Context(), job))
	p.kept("causes a reading", func(context.Context) {})
	p.exported()
	checkSleeps(t, "in a snapshot", recordingtest.Snapshot(t, p.rec), map[string]int{"request": 5, "job": 0})
}

func TestARequestGetsItsWaitsThoughItsJobIsKeptOnlyAfterTheRingHasLostIt(t *testing.T) {
	p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 18)})
	p.kept("request", func(ctx context.Context) {
		job := p.start(ctx, "job", trace.WithNewRoot())
		sleepBriefly(5)
		recordingtest.Snapshot(t, p.rec)
		elsewhere(func() {
			job.End()
			p.wrapRing()
			p.span(trace.ContextWithSpan(ctx, job), "sequel", func(ctx context.Context) { p.rec.Keep(ctx) })
			p.exported()
		})
	})
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": 5})
}
