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
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

func TestSnapshotsThatAreReadTogetherGiveASpanEachWaitAndSampleOnce(t *testing.T) {
	p, dir := startProgram(t, nil, WithCPUSamples()), t.TempDir()
	p.span(t.Context(), "request", func(context.Context) {
		for _, name := range []string{"a.spanmark", "b.spanmark"} {
			spin(100)
			time.AfterFunc(pause, func() { p.saveSnapshot(dir, name) })
			time.Sleep(5 * pause)
		}
	})
	last := spanList{t, p.saveSnapshot(dir, "c.spanmark")}
	together := spanList{t, inputtest.Spans(t, dir)}
	checkSleeps(t, "together", together.all, map[string]int{"request": 2})
	if got := together.waited(together.one("request"), "sleep"); got < 10*pause {
		t.Errorf("it has slept for %v", got)
	}
	if got, want := sampled(together.one("request"), ""), sampled(last.one("request"), ""); got != want || got == 0 {
		t.Errorf("its samples weigh %v, want %v", got, want)
	}
}

// describeInside lists what each span has.
func describeInside(l spanList, names ...string) (facts []string) {
	for _, name := range names {
		s := l.one(name)
		leftOut := time.Duration(told([]spantest.Span{s}, inside.NameLeftOut))
		facts = append(facts, name, sampled(s, "").String(), leftOut.String())
		facts = append(facts, l.waitNames(name)...)
	}
	return facts
}

func TestALaterSnapshotVoidsWhatAnEarlierGaveAnOpenSpan(t *testing.T) {
	work := func() { spin(100); sleepBriefly(5) }
	for name, request := range map[string]func(p *program, ctx context.Context, snapshot func()){
		"the job outlasts the request": func(p *program, ctx context.Context, snapshot func()) {
			job := p.start(ctx, "job", trace.WithNewRoot())
			p.t.Cleanup(func() { job.End() })
			work()
			snapshot()
		},
		"the guess was wrong": func(p *program, ctx context.Context, snapshot func()) {
			p.handOver(p.t.Context(), "habit", func() {})
			job := p.start(ctx, "habit")
			work()
			snapshot()
			job.SetName("job")
			job.End()
		},
		"the wait was for its own goroutine": func(p *program, ctx context.Context, snapshot func()) {
			p.start(ctx, "job").End()
			var own sync.WaitGroup
			own.Go(func() { time.Sleep(pause); snapshot() })
			own.Wait()
		},
		"waits were left out": func(p *program, ctx context.Context, snapshot func()) {
			p.start(ctx, "job").End()
			sleepBriefly(60)
			snapshot()
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := startProgram(t, nil, WithCPUSamples(), WithMaxIntervals(50)), t.TempDir()
			p.span(t.Context(), "request", func(ctx context.Context) {
				request(p, ctx, func() { elsewhere(func() { p.saveSnapshot(dir, "a.spanmark") }) })
			})
			want := describeInside(spanList{t, p.saveSnapshot(dir, "b.spanmark")}, "request", "job")
			if got := describeInside(spanList{t, inputtest.Spans(t, dir)}, "request", "job"); !slices.Equal(got, want) {
				t.Errorf("together they have %q, want %q", got, want)
			}
		})
	}
}

func TestAJobThatEndsAfterItsLastReadingHandsBackInTheFiles(t *testing.T) {
	for name, read := range map[string]func(p *program, ctx context.Context, dir string){
		"a snapshot": func(p *program, _ context.Context, dir string) { p.saveSnapshot(dir, "a.spanmark") },
		"Stop":       func(p *program, ctx context.Context, _ string) { p.rec.Keep(ctx); p.monitor.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p := startProgram(t, []bridge.Option{bridge.WithDir(dir)})
			p.span(t.Context(), "request", func(ctx context.Context) {
				busy := &p.explainer().source.mu
				defer busy.Unlock()
				p.handOver(ctx, "job", func() {
					sleepBriefly(5)
					read(p, ctx, dir)
					busy.Lock()
				})
				left := inputtest.Spans(t, leftByAKill(t, dir))
				checkSleeps(t, "after a kill", left, map[string]int{"request": 5, "job": 0})
			})
		})
	}
}

func TestTheWaitsOfOpenSpansThatTheFileHasNoRoomForCountAsHiddenOnce(t *testing.T) {
	dir := t.TempDir()
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir), bridge.WithBufferSize(1 << 19)})
	var once sync.Once
	var kept sync.WaitGroup
	kept.Add(crowdRequests)
	p.runCrowd(func(ctx context.Context) {
		p.rec.Keep(ctx)
		kept.Done()
		kept.Wait()
		once.Do(func() {
			for range 3 {
				p.kept("causes a reading", func(context.Context) {})
				p.exported()
			}
			inFile, hidden := len(sleepsIn(inputtest.Spans(t, leftByAKill(t, dir)))), int(p.rec.Stats().Hidden)
			const all = crowdRequests * crowdWaits
			if inFile == 0 || inFile == all || inFile+hidden < all || hidden > 2*all {
				t.Errorf("the file has %d of %d waits, and %d markers are hidden", inFile, all, hidden)
			}
		})
	})
	checkHasEachSleepOnce(t, p.exported().all)
}
