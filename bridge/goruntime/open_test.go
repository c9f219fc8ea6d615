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

func TestAnOpenSpanIsTakenForHandedOverIfMostOfItsNameWere(t *testing.T) {
	for name, look := range map[string]func(*program, context.Context) []spantest.Span{
		"in a snapshot": func(p *program, _ context.Context) []spantest.Span {
			return recordingtest.Snapshot(p.t, p.rec)
		},
		"at a hang": func(p *program, ctx context.Context) []spantest.Span { p.hang(ctx); return p.exported().all },
	} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, nil)
			for range 2 {
				p.handOver(t.Context(), "job", func() {})
				p.span(t.Context(), "step", func(context.Context) {})
			}
			p.handOver(t.Context(), "step", func() {})
			for child, wantOwn := range map[string]int{"job": 3, "step": 0} {
				p.keptEarly("request", func(ctx context.Context) {
					defer p.start(ctx, child).End()
					sleepBriefly(3)
					request, own := trace.SpanContextFromContext(ctx), 0
					for _, wait := range spantest.Named(look(p, ctx), sleeping) {
						if trace.SpanID(wait.ParentSpanID()) == request.SpanID() {
							own++
						}
					}
					if own != wantOwn {
						t.Errorf("beside its %s the request has %d sleeps", child, own)
					}
				})
			}
		})
	}
}

func TestAHangWithholdsTheWaitsOfADispatcherUntilAJobEnds(t *testing.T) {
	p := startProgram(t, nil)
	p.handOver(t.Context(), "job", func() {})
	p.keptEarly("job", func(ctx context.Context) { // Against the habit, its own goroutine ends it.
		sleepBriefly(3)
		p.hang(ctx)
		if waits := spantest.Named(p.exported().all, sleeping); len(waits) > 0 {
			t.Errorf("at the hang %d sleeps are exported", len(waits))
		}
	})
	checkSleeps(t, "in the end", p.exported().all, map[string]int{"job": 3})
}

func TestWhatAHangGaveToASpanThatIsThenHandedOverGoesToItsStarterToo(t *testing.T) {
	p := startProgram(t, nil)
	p.keptEarly("request", func(ctx context.Context) {
		p.handOver(ctx, "job", func() {
			sleepBriefly(3)
			p.hang(ctx)
			sleepBriefly(2)
		})
	})
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"request": 5})
	checkSleeps(t, "in a snapshot", recordingtest.Snapshot(t, p.rec), map[string]int{"request": 5, "job": 0})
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

func TestStopAndShutdownExplainWhatTheBudgetHasPutOff(t *testing.T) {
	for name, finish := range map[string]func(*program) error{
		"Stop":     func(p *program) error { p.monitor.Stop(); return nil },
		"Shutdown": func(p *program) error { return p.rec.Shutdown(p.t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, nil)
			e := p.explainer()
			e.mu.Lock()
			e.budget.left = -time.Hour
			e.mu.Unlock()
			p.kept("request", func(context.Context) { sleepBriefly(3) })
			checkSleeps(t, "with no budget", p.exported().all, map[string]int{"request": 0})
			if err := finish(p); err != nil {
				t.Fatal(err)
			}
			checkSleeps(t, "in the end", p.exported().all, map[string]int{"request": 3})
		})
	}
}

func TestStopWaitsForASlowReading(t *testing.T) {
	dir := t.TempDir()
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir)})
	busy := &p.explainer().source.mu
	busy.Lock()
	p.kept("first", func(context.Context) {})
	time.Sleep(pause) // The keeper is then held up, and does not know of the next.
	p.kept("request", func(context.Context) { sleepBriefly(3) })
	time.AfterFunc(2500*time.Millisecond, busy.Unlock)
	p.monitor.Stop()
	checkSleeps(t, "in the file", inputtest.Spans(t, leftByAKill(t, dir)), map[string]int{"request": 3})
}

func TestAStoppedMonitorLeavesTheRecorderOnceItHoldsNothing(t *testing.T) {
	p := startProgram(t, nil)
	p.keptEarly("request", func(context.Context) { sleepBriefly(3); p.monitor.Stop() })
	p.exported()
	if snapshothook.Of(p.rec.TracerProvider()).Explainer() != nil {
		t.Error("the recorder still has an explainer")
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
