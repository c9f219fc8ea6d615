//go:build !spanmark_off

package goruntime

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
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

func TestASpanThatWronglySeemsHandedOverShowsItsWaitsInTheBackgroundUntilItEnds(t *testing.T) {
	for name, start := range map[string]func(p *program) (job, around trace.Span){
		"it has outlasted the span around it": func(p *program) (job, around trace.Span) {
			p.span(p.t.Context(), "request", func(ctx context.Context) { job = p.start(ctx, "job") })
			return job, nil
		},
		"those of its name were": func(p *program) (job, around trace.Span) {
			job = p.start(p.t.Context(), "job")
			elsewhere(func() { p.handOver(p.t.Context(), "job", func() {}) })
			return job, nil
		},
		"the span around it is not kept": func(p *program) (job, around trace.Span) {
			around, job = p.start(p.t.Context(), "request"), p.start(p.t.Context(), "job")
			elsewhere(func() { p.handOver(p.t.Context(), "job", func() {}) })
			return job, around
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p := startProgram(t, []bridge.Option{bridge.WithDir(dir)}, WithCPUSamples())
			job, around := start(p)
			check := func(where string, spans []spantest.Span, wait string) {
				t.Helper()
				list := spanList{t, slices.DeleteFunc(spans, func(s spantest.Span) bool {
					return s.Name() == "job" && s.SpanID() != pcommon.SpanID(job.SpanContext().SpanID())
				})}
				got := slices.DeleteFunc(list.waitNames("job"), func(name string) bool { return name != wait })
				hasSamples := sampled(list.one("job"), "spin") > 0
				if len(got) != 5 || len(spantest.Named(list.all, sleeping)) != 5 || !hasSamples {
					t.Errorf("%s it has the waits %q, or no samples", where, list.waitNames("job"))
				}
			}
			p.rec.Keep(trace.ContextWithSpan(t.Context(), job))
			spin(100)
			sleepBriefly(5)
			elsewhere(func() { p.kept("causes a reading", func(context.Context) {}); p.exported() })
			check("after a kill", inputtest.Spans(t, leftByAKill(t, dir)), sleepingInBackground)
			if around == nil { // A snapshot has the span around it, which then gets them.
				check("in a snapshot", p.saveSnapshot(dir, "a.spanmark"), sleepingInBackground)
			}
			job.End()
			check("exported,", p.exported().all, sleeping)
			check("in the folder", inputtest.Spans(t, leftByAKill(t, dir)), sleeping)
		})
	}
}

func TestWhatAJobShowsInTheBackgroundIsVoidOnceItIsHandedOver(t *testing.T) {
	dir := t.TempDir()
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir)})
	var job trace.Span
	p.span(t.Context(), "request", func(ctx context.Context) { job = p.start(ctx, "job") })
	sleepBriefly(5)
	checkSleeps(t, "while it is open", p.saveSnapshot(dir, "a.spanmark"), map[string]int{"job": 5})
	elsewhere(func() { job.End() })
	checkSleeps(t, "in the folder", inputtest.Spans(t, leftByAKill(t, dir)), map[string]int{"job": 0, "request": 0})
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
				var jobs []trace.Span
				for range 100 { // Each lies in the one before.
					jobs = append(jobs, p.start(ctx, "job"))
				}
				sleepBriefly(5)
				read(p, ctx, dir)
				busy.Lock()
				elsewhere(func() {
					for _, job := range jobs {
						job.End()
					}
				})
				checkSleeps(t, "after a kill", inputtest.Spans(t, leftByAKill(t, dir)), map[string]int{"request": 5})
			})
		})
	}
}

func TestTheFileTakesNothingFromASnapshotJustBeforeAKill(t *testing.T) {
	dir := t.TempDir()
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir)})
	p.keptEarly("request", func(context.Context) {
		sleepBriefly(2)
		p.kept("causes a reading", func(context.Context) {})
		p.exported()
		sleepBriefly(5)
		p.saveSnapshot(t.TempDir(), "a.spanmark")
		checkSleeps(t, "in the file", inputtest.Spans(t, leftByAKill(t, dir)), map[string]int{"request": 7})
		p.saveSnapshot(dir, "a.spanmark")
		checkSleeps(t, "in the folder", inputtest.Spans(t, leftByAKill(t, dir)), map[string]int{"request": 7})
	})
}

func TestPartOfASnapshotNamesNoOtherTraceAndVoidsNothing(t *testing.T) {
	p, dir := startProgram(t, nil), t.TempDir()
	p.span(t.Context(), "request", func(ctx context.Context) {
		sleepBriefly(5)
		job := p.start(ctx, "job", trace.WithNewRoot())
		defer job.End()
		p.saveSnapshot(dir, "a.spanmark")
		time.Sleep(2 * pause)

		var part bytes.Buffer
		err := p.rec.SnapshotOf(&part, bridge.Selection{Trace: job.SpanContext().TraceID()})
		if other := trace.SpanContextFromContext(ctx).TraceID(); bytes.Contains(part.Bytes(), other[:]) {
			t.Error("the snapshot of one trace has the id of another")
		}
		part.Reset()
		err = errors.Join(err, p.rec.SnapshotOf(&part, bridge.Selection{Last: pause}))
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "b.spanmark"), part.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
		checkSleeps(t, "together", inputtest.Spans(t, dir), map[string]int{"request": 5})
	})
}

func TestTheWaitsOfOpenSpansThatTheFileHasNoRoomForCountAsHiddenOnce(t *testing.T) {
	dir := t.TempDir()
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir), bridge.WithBufferSize(1 << 19)})
	p.keepCrowdAnd(func() {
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
	checkHasEachSleepOnce(t, p.exported().all)
}
