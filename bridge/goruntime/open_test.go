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
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// elsewhere calls do on a goroutine that counts for no span, and waits for it.
func elsewhere(do func()) {
	done := make(chan struct{})
	time.AfterFunc(0, func() { defer close(done); do() })
	<-done
}

// handOver starts a job, does some work meanwhile, and has another goroutine end the job.
func (p *program) handOver(ctx context.Context, name string, work func()) {
	job := p.start(ctx, name)
	work()
	elsewhere(func() { job.End() })
}

func (p *program) explainer() *explainer {
	return snapshothook.Of(p.rec.TracerProvider()).Explainer().(*explainer)
}

func (p *program) hang(ctx context.Context) {
	p.explainer().ExplainHangs([]trace.TraceID{trace.SpanContextFromContext(ctx).TraceID()})
}

// wrapRing has a small ring lose all that has ended, the spans of kept traces too.
func (p *program) wrapRing() {
	for range 10 {
		for range 100 {
			p.kept("kept", func(context.Context) {})
		}
		p.exported()
		for range 1000 {
			p.span(p.t.Context(), "other", func(context.Context) {})
		}
	}
}

// checkSleeps takes for each name of a span how many it should have.
func checkSleeps(t *testing.T, where string, spans []spantest.Span, want map[string]int) {
	t.Helper()
	list := spanList{t, spans}
	for name, sleeps := range want {
		if got := len(list.waits(list.one(name), "sleep")); got != sleeps {
			t.Errorf("%s %q has %d sleeps, want %d", where, name, got, sleeps)
		}
	}
}

func TestASpanThatIsHandedOverGetsNoWaitOfItsStarterWhateverHappensMeanwhile(t *testing.T) {
	for name, meanwhile := range map[string]func(p *program, dir string){
		"a snapshot":     func(p *program, dir string) { p.saveSnapshot(dir, "a.spanmark") },
		"Stop":           func(p *program, _ string) { p.monitor.Stop() },
		"Stop and Start": func(p *program, _ string) { p.monitor.Stop(); p.t.Cleanup(Start(p.rec).Stop) },
		"snapshots around Stop": func(p *program, dir string) {
			p.saveSnapshot(dir, "a.spanmark")
			p.monitor.Stop()
			checkSleeps(p.t, "after Stop", p.saveSnapshot(dir, "b.spanmark"), map[string]int{"job": 5})
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := startProgram(t, nil), t.TempDir()
			p.keptEarly("request", func(ctx context.Context) {
				p.handOver(ctx, "job", func() {
					sleepBriefly(5)
					elsewhere(func() { meanwhile(p, dir) })
				})
			})
			want := map[string]int{"request": 5, "job": 0}
			checkSleeps(t, "exported,", p.exported().all, want)
			p.saveSnapshot(dir, "last.spanmark")
			checkSleeps(t, "in all snapshots", inputtest.Spans(t, dir), want)
		})
	}
}

func TestASnapshotTakesAnOpenSpanForHandedOverIfMostOfItsNameWere(t *testing.T) {
	for child, want := range map[string]int{"job": 3, "step": 0} {
		p := startProgram(t, nil)
		for range 2 {
			p.handOver(t.Context(), "job", func() {})
			p.span(t.Context(), "step", func(context.Context) {})
		}
		p.handOver(t.Context(), "step", func() {})
		p.span(t.Context(), "request", func(ctx context.Context) {
			defer p.start(ctx, child).End()
			sleepBriefly(3)
			checkSleeps(t, "beside its "+child, recordingtest.Snapshot(t, p.rec), map[string]int{"request": want})
		})
		p.monitor.Stop()
	}
}

func TestAHangWithholdsTheWaitsOfASpanThatSeemsHandedOverUntilItEnds(t *testing.T) {
	p := startProgram(t, nil)
	p.handOver(t.Context(), "job", func() {})
	p.start(t.Context(), "job").End()
	p.keptEarly("request", func(ctx context.Context) {
		p.span(ctx, "job", func(context.Context) {
			sleepBriefly(3)
			p.hang(ctx)
			if waits := spantest.Named(p.exported().all, sleeping); len(waits) > 0 {
				t.Errorf("at the hang %d sleeps are exported", len(waits))
			}
		})
	})
	checkSleeps(t, "in the end", p.exported().all, map[string]int{"request": 0, "job": 3})
}

func TestAHangGivesNoWaitTwiceThoughItsSpanIsThenHandedOver(t *testing.T) {
	p := startProgram(t, nil)
	p.keptEarly("request", func(ctx context.Context) {
		p.handOver(ctx, "job", func() {
			sleepBriefly(3)
			p.hang(ctx)
			sleepBriefly(2)
		})
	})
	for _, spans := range [][]spantest.Span{p.exported().all, recordingtest.Snapshot(t, p.rec)} {
		if waits := spantest.Named(spans, sleeping); len(waits) != 5 {
			t.Errorf("there are %d sleeps", len(waits))
		}
	}
}

func TestWhatWasHeldForASpanThatTheRingLosesGoesToTheSpanAroundIt(t *testing.T) {
	p, dir := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 18)}), t.TempDir()
	p.span(t.Context(), "request", func(ctx context.Context) {
		job := p.start(ctx, "job", trace.WithNewRoot())
		sleepBriefly(5)
		p.saveSnapshot(dir, "a.spanmark")
		elsewhere(func() { job.End(); p.wrapRing() })
		spans := p.saveSnapshot(dir, "b.spanmark")
		checkSleeps(t, "in a snapshot", spans, map[string]int{"request": 5})
		checkSleeps(t, "in both", inputtest.Spans(t, dir), map[string]int{"request": 5, "job": 0})
		if jobs, left := spantest.Named(spans, "job"), p.explainer().source.bookmarks; len(jobs) > 0 || len(left) != 1 {
			t.Errorf("the ring has %d jobs, and there are %d bookmarks", len(jobs), len(left))
		}
	})
}

func TestWhatASpanHasExportedIsNotExportedAgainOnceTheRingHasLostIt(t *testing.T) {
	inBackground := func() {
		var own sync.WaitGroup
		own.Go(func() { sleepBriefly(5) })
		own.Wait()
	}
	for name, step := range map[string]func(p *program, ctx context.Context){
		"its own waits": func(p *program, ctx context.Context) {
			p.span(ctx, "step", func(ctx context.Context) { p.rec.Keep(ctx); sleepBriefly(5) }, trace.WithNewRoot())
		},
		"its goroutine's, while it was open": func(p *program, ctx context.Context) {
			step := p.start(ctx, "step", trace.WithNewRoot())
			p.rec.Keep(trace.ContextWithSpan(ctx, step))
			inBackground()
			elsewhere(func() { p.kept("causes a reading", func(context.Context) {}); p.exported() })
			elsewhere(func() { step.End() })
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, []bridge.Option{bridge.WithBufferSize(1 << 18)}, wholeTest)
			p.kept("request", func(ctx context.Context) {
				step(p, ctx)
				sleepBriefly(2)
				elsewhere(func() { p.exported(); p.wrapRing() })
			})
			checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": 2, "step": 5})
			if steps := spantest.Named(recordingtest.Snapshot(t, p.rec), "step"); len(steps) > 0 {
				t.Error("the ring still has the step")
			}
		})
	}
}

func TestAWaitAcrossASnapshotOutlastsALaterReadingOfItsGoroutine(t *testing.T) {
	p := startProgram(t, nil)
	p.span(t.Context(), "first", func(context.Context) {
		time.AfterFunc(pause, func() { recordingtest.Snapshot(t, p.rec) })
		time.Sleep(4 * pause)
	})
	p.span(t.Context(), "second", func(ctx context.Context) {
		p.hang(ctx)
		spans := spanList{t, recordingtest.Snapshot(t, p.rec)}
		if slept := spans.waited(spans.one("first"), "sleep"); slept < 3*pause {
			t.Errorf("it has slept for %v", slept)
		}
	})
}

func TestAStepKeepsItsWaitsThoughAJobAroundItEndsElsewhere(t *testing.T) {
	p := startProgram(t, nil)
	p.kept("request", func(ctx context.Context) {
		job := p.start(ctx, "job")
		p.span(ctx, "step", func(context.Context) {
			sleepBriefly(3)
			elsewhere(func() { job.End() })
			recordingtest.Snapshot(t, p.rec)
		})
	})
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": 0, "job": 0, "step": 3})
}

func TestAnAssistIsHeldAndHandedBackLikeAWait(t *testing.T) {
	const ms = int64(time.Millisecond)
	var got []byte
	yield := func(_ *marker.Marker, under *span) { got = append(got, under.ID[0]) }
	open := linked(target(1, 0, 7, ms, never), target(2, 1, 7, 5*ms, never))
	assist := window.Range{Kind: window.Assist, Goroutine: 7, Start: 6 * ms, End: 7 * ms}
	held := replay(findings{ranges: []window.Range{assist}}, open, yield).Hold(&open[1].Span, 10*ms)

	ended := linked(target(1, 0, 7, ms, 40*ms), target(2, 1, 7, 5*ms, 20*ms))
	ended[1].Restore(held, false)
	ended[1].MayBeHandedOver = true
	if replay(findings{}, ended, yield); !slices.Equal(got, []byte{1}) {
		t.Errorf("the assist is under the spans %v", got)
	}
}

func TestPastTheLimitOfWhatIsHeldTheSpanWithTheMostLosesItsShortest(t *testing.T) {
	const limit, few, many = 100, 5, 300
	p := startProgram(t, nil, wholeTest, WithMaxIntervals(limit))
	var haveSlept sync.WaitGroup
	haveSlept.Add(2)
	release, ended := make(chan struct{}), make(chan struct{})
	for name, sleeps := range map[string]int{"few": few, "many": many} {
		go func() {
			p.keptEarly(name, func(ctx context.Context) {
				p.handOver(ctx, name+" job", func() {
					time.Sleep(pause)
					sleepBriefly(sleeps - 1)
					haveSlept.Done()
					<-release
				})
			})
			ended <- struct{}{}
		}()
	}
	haveSlept.Wait()
	p.kept("causes a reading", func(context.Context) {})
	p.exported()
	for range 2 { // Together they would pass the limit of a reading.
		release <- struct{}{}
		<-ended
		p.exported()
	}

	spans := p.exported()
	checkSleeps(t, "exported,", spans.all, map[string]int{"few": few, "few job": 0, "many job": 0})
	sleeps := spans.waits(spans.one("many"), "sleep")
	leftOut := told([]spantest.Span{spans.one("many")}, inside.NameLeftOut)
	if len(sleeps) > limit || len(sleeps)+int(leftOut) < many || durationOf(sleeps[0]) < pause {
		t.Errorf("it has %d sleeps, the first of %v, and tells of %d", len(sleeps), durationOf(sleeps[0]), leftOut)
	}
	if slept := spans.waited(spans.one("many"), "sleep"); slept < pause+many*2*time.Millisecond*9/10 {
		t.Errorf("with the sum of short waits it has slept for %v", slept)
	}
}

func TestTheWaitsOfAnOpenSpansGoroutinesAreNotHeldAndComeOnce(t *testing.T) {
	const limit, rounds, sleeps = 40, 4, 15
	p := startProgram(t, nil, wholeTest, WithMaxIntervals(limit))
	p.span(t.Context(), "request", func(ctx context.Context) {
		for round := range rounds {
			var own sync.WaitGroup
			own.Go(func() { sleepBriefly(sleeps) })
			own.Wait()
			recordingtest.Snapshot(t, p.rec)
			if round == 0 {
				source := p.explainer().source
				source.mu.Lock()
				source.dropBookmarks(never, limit)
				source.mu.Unlock()
			}
		}
		p.rec.Keep(ctx)
	})
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": rounds * sleeps})
}

func TestASnapshotOfMoreOpenWaitsThanAreHeldTakesNoneFromATraceThatIsKeptLater(t *testing.T) {
	p := startProgram(t, nil, wholeTest, WithMaxIntervals(crowdRequests*crowdWaits/2))
	var first sync.Mutex
	var snapshot []spantest.Span
	p.runCrowd(func(ctx context.Context) {
		first.Lock()
		defer first.Unlock()
		if snapshot == nil {
			snapshot = recordingtest.Snapshot(t, p.rec)
			p.rec.Keep(ctx)
		}
	})
	if got := int64(len(sleepsIn(snapshot))) + told(snapshot, inside.NameLeftOut); got < crowdRequests*crowdWaits {
		t.Errorf("the snapshot tells of %d waits", got)
	}
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": crowdWaits})
}

func TestALaterSnapshotHasWhatAnEarlierFoundInASpanThatEndedBeforeTheWindow(t *testing.T) {
	p := startProgram(t, nil, shortWindow)
	p.span(t.Context(), "request", func(context.Context) {
		sleepBriefly(3)
		time.AfterFunc(pause, func() { recordingtest.Snapshot(t, p.rec) })
		time.Sleep(5 * pause)
	})
	time.Sleep(long)
	spans := recordingtest.Snapshot(t, p.rec)
	checkSleeps(t, "later", spans, map[string]int{"request": 4})
	if gaps := recordingtest.Events(spans, "waits not known"); len(gaps) != 1 {
		t.Errorf("it has %d gaps", len(gaps))
	}
}
