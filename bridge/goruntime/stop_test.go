//go:build !spanmark_off

package goruntime

import (
	"context"
	"runtime/trace"
	"testing"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
)

func TestStopAndShutdownExplainWhatTheBudgetHasPutOff(t *testing.T) {
	for name, finish := range map[string]func(*program) error{
		"Stop":     func(p *program) error { p.monitor.Stop(); return p.rec.ForceFlush(p.t.Context()) },
		"Shutdown": func(p *program) error { return p.rec.Shutdown(p.t.Context()) },
	} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, nil)
			p.setBudget(-time.Hour)
			p.kept("request", func(context.Context) { sleepBriefly(3) })
			if err := p.rec.ForceFlush(t.Context()); err != nil {
				t.Fatal(err)
			}
			checkSleeps(t, "with no budget", p.backend.Spans(), map[string]int{"request": 0})
			if err := finish(p); err != nil {
				t.Fatal(err)
			}
			checkSleeps(t, "in the end", p.backend.Spans(), map[string]int{"request": 3})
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

func TestStopExplainsWhatWasKeptJustBefore(t *testing.T) {
	p := startProgram(t, nil)
	for _, name := range []string{"first", "second"} {
		p.kept(name, func(context.Context) { time.Sleep(pause) })
	}
	p.monitor.Stop()
	if got := p.exported().waitNames("second"); len(got) != 1 {
		t.Errorf("the waits are %q", got)
	}
}

func TestStopReadsASpanThatHasJustBegunInAKeptTrace(t *testing.T) {
	p := startProgram(t, nil)
	var kept context.Context
	p.kept("first", func(ctx context.Context) { kept = ctx })
	p.exported()
	p.span(kept, "late", func(context.Context) { sleepBriefly(3); p.monitor.Stop() })
	checkSleeps(t, "exported,", p.exported().all, map[string]int{"late": 3})
}

func TestMonitorsThatFollowOrOverlapEachOtherGiveEachWaitOnce(t *testing.T) {
	own := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	if err := own.Start(); err != nil {
		t.Fatal(err)
	}
	defer own.Stop()
	p := startProgram(t, nil, WithFlightRecorder(own))
	p.kept("first", func(context.Context) { sleepBriefly(5) })
	p.monitor.Stop()
	var second *Monitor
	first := Start(p.rec, WithFlightRecorder(own))
	p.keptEarly("across", func(context.Context) {
		restarted := make(chan struct{})
		time.AfterFunc(pause, func() {
			defer close(restarted)
			first.Stop()
			recordingtest.Snapshot(t, p.rec)
			second = Start(p.rec, WithFlightRecorder(own))
		})
		<-restarted
	})
	defer Start(p.rec, WithFlightRecorder(own)).Stop()
	second.Stop()
	p.kept("second", func(context.Context) { sleepBriefly(5) })

	want := map[string]int{"first": 5, "second": 5}
	checkSleeps(t, "in a snapshot", recordingtest.Snapshot(t, p.rec), want)
	spans := p.exported()
	checkSleeps(t, "exported,", spans.all, want)
	across := spans.one("across")
	if waited := spans.waited(across, "channel"); waited < pause/2 || waited > durationOf(across) {
		t.Errorf("a span of %v has waited for %v", durationOf(across), waited)
	}
}

func TestStopDoesNotWaitForACounterThatIsBlocked(t *testing.T) {
	isBlocked, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	m := new(Monitor)
	m.every(time.Millisecond, func() {
		select {
		case isBlocked <- struct{}{}:
		default:
		}
		<-release
	})
	<-isBlocked
	stopped := make(chan struct{})
	go func() { m.Stop(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(time.Minute):
		t.Error("Stop still waits")
	}
}
