//go:build !spanmark_off

package goruntime

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// The records of these waits take several times the eighth of the buffer that one reading has.
const crowdRequests, crowdWaits = 125, 20

// sureSleep is for tests that count thousands. A sleep's time runs before its goroutine stops, and a busy machine
// can hold the thread up between the two. Then a sleep of a few milliseconds is no long wait.
const sureSleep = 20 * time.Millisecond

// startCrowd returns a program whose kept requests have just ended. Its backend calls before for each request.
func startCrowd(t *testing.T, before func(context.Context) error, options ...bridge.Option) *program {
	p := startProgram(t, append([]bridge.Option{bridge.WithBufferSize(1 << 20)}, options...))
	p.backend.SetBefore(before)
	p.runCrowd(func(ctx context.Context) { p.rec.Keep(ctx) })
	return p
}

// runCrowd makes the requests. They call atEnd once all have waited.
func (p *program) runCrowd(atEnd func(context.Context)) {
	var all, haveSlept sync.WaitGroup
	haveSlept.Add(crowdRequests)
	for range crowdRequests {
		all.Go(func() {
			p.span(p.t.Context(), "request", func(ctx context.Context) {
				for range crowdWaits {
					time.Sleep(sureSleep)
				}
				haveSlept.Done()
				haveSlept.Wait()
				atEnd(ctx)
			})
		})
	}
	all.Wait()
}

// waitBriefly waits so many times, for about a tenth of a millisecond. The goroutine that it waits for
// is started by a timer, or that would count as the work of the caller's span.
func waitBriefly(times int) {
	steps := make(chan struct{})
	time.AfterFunc(0, func() {
		defer close(steps)
		for range times {
			for start := time.Now(); time.Since(start) < 100*time.Microsecond; {
				spun.Add(1)
			}
			steps <- struct{}{}
		}
	})
	for range steps {
		spun.Add(1)
	}
}

// sleepsIn counts the spans of the crowd's waits, by their ids.
func sleepsIn(spans []spantest.Span) map[pcommon.SpanID]int {
	sleeps := map[pcommon.SpanID]int{}
	isRequest := map[pcommon.SpanID]bool{}
	for _, request := range spantest.Named(spans, "request") {
		isRequest[request.SpanID()] = true
	}
	for _, s := range spans {
		if isRequest[s.ParentSpanID()] && s.Attr(marker.KeyWait) == "sleep" {
			sleeps[s.SpanID()]++
		}
	}
	return sleeps
}

func checkHasEachSleepOnce(t *testing.T, spans []spantest.Span) {
	t.Helper()
	const want = crowdRequests * crowdWaits
	distinct, all := len(sleepsIn(spans)), len(spantest.Named(spans, "waiting for time.Sleep"))
	if distinct != want || all != want {
		t.Errorf("got %d waits in %d spans, want %d", distinct, all, want)
	}
}

// saveSnapshot writes a file, and returns its spans.
func (p *program) saveSnapshot(dir, name string) []spantest.Span {
	var snapshot bytes.Buffer
	path := filepath.Join(dir, name)
	if err := errors.Join(p.rec.Snapshot(&snapshot), os.WriteFile(path, snapshot.Bytes(), 0o600)); err != nil {
		p.t.Fatal(err)
	}
	return inputtest.Spans(p.t, path)
}

// checkSomeAreOutsideTheRing fails a test whose waits have all fitted, since it would then prove nothing.
func (p *program) checkSomeAreOutsideTheRing() {
	p.t.Helper()
	var snapshot bytes.Buffer
	if err := p.rec.Snapshot(&snapshot); err != nil {
		p.t.Fatal(err)
	}
	runs, _, _ := ring.Scan(snapshot.Bytes())
	isAnyOutside := false
	runs[0].Visit(func(r ring.Record) { isAnyOutside = isAnyOutside || r.Sequence > record.PlaceOfDerived(0).Sequence })
	if !isAnyOutside {
		p.t.Fatal("the ring has all the waits")
	}
}

// hangsUntil stands for a backend that answers once a channel is closed.
func hangsUntil(isBack <-chan struct{}) func(context.Context) error {
	return func(ctx context.Context) error {
		select {
		case <-isBack:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func TestWaitsThatDoNotFitInTheBufferAtOnceAreExported(t *testing.T) {
	for name, finish := range map[string]func(*program) error{
		"by one ForceFlush": func(p *program) error { return p.rec.ForceFlush(p.t.Context()) },
		"by Shutdown":       func(p *program) error { return p.rec.Shutdown(p.t.Context()) },
		"by Shutdown after Stop": func(p *program) error {
			p.monitor.Stop()
			return p.rec.Shutdown(p.t.Context())
		},
	} {
		for buffer, options := range map[string][]bridge.Option{"": nil, ", if blocking": {bridge.WithBlocking()}} {
			t.Run(name+buffer, func(t *testing.T) {
				p := startCrowd(t, nil, options...)
				if err := finish(p); err != nil {
					t.Fatal(err)
				}
				checkHasEachSleepOnce(t, p.backend.Spans())
			})
		}
	}
}

func TestWaitsThatDoNotFitInTheBufferAtOnceFollowWithNoCall(t *testing.T) {
	p := startCrowd(t, nil, bridge.WithExportInterval(100*time.Millisecond))
	p.awaitCrowdsWaits()
	checkHasEachSleepOnce(t, p.backend.Spans())
}

// awaitCrowdsWaits returns once the backend has them all, or after a minute.
func (p *program) awaitCrowdsWaits() {
	deadline := time.Now().Add(time.Minute)
	for len(sleepsIn(p.backend.Spans())) < crowdRequests*crowdWaits && time.Now().Before(deadline) {
		time.Sleep(200 * time.Millisecond)
	}
}

func TestASnapshotInAnOutageHasTheWaitsThatAreExportedAfterIt(t *testing.T) {
	isBack := make(chan struct{})
	p := startCrowd(t, hangsUntil(isBack))
	p.monitor.Stop()
	time.Sleep(3 * time.Second) // Some of the waits enter the ring meanwhile, and the others hold back.
	p.checkSomeAreOutsideTheRing()
	snapshot := recordingtest.Snapshot(t, p.rec)
	checkHasEachSleepOnce(t, snapshot)

	close(isBack)
	if exported := p.exported().all; !maps.Equal(sleepsIn(exported), sleepsIn(snapshot)) {
		t.Errorf("the %d waits that were exported are not those of the snapshot", len(sleepsIn(exported)))
	}
}

func TestTwoSnapshotsThatAreReadTogetherHaveEachWaitAndEventOnce(t *testing.T) {
	isBack := make(chan struct{})
	p := startCrowd(t, hangsUntil(isBack))
	p.kept("brief", func(context.Context) { waitBriefly(100) }) // The crowd has short waits only by chance.
	p.monitor.Stop()
	p.checkSomeAreOutsideTheRing()
	dir := t.TempDir()
	inOutage := p.saveSnapshot(dir, "a.spanmark")
	close(isBack)
	p.exported()
	p.saveSnapshot(dir, "b.spanmark")

	together := inputtest.Spans(t, dir)
	checkHasEachSleepOnce(t, together)
	want := len(recordingtest.Events(inOutage, marker.TypeShortWaits))
	if got := len(recordingtest.Events(together, marker.TypeShortWaits)); got != want || want == 0 {
		t.Errorf("got %d sums of short waits, want %d", got, want)
	}
}

func answerSlowly(context.Context) error {
	time.Sleep(20 * time.Millisecond)
	return nil
}

func TestManyFlushesAtOnceOverwriteNoWait(t *testing.T) {
	p := startCrowd(t, answerSlowly, bridge.WithBufferSize(1<<18))
	p.monitor.Stop()
	var flushes sync.WaitGroup
	for range 32 {
		flushes.Go(func() {
			if err := p.rec.ForceFlush(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	flushes.Wait()
	checkHasEachSleepOnce(t, p.backend.Spans())
}

func TestSnapshotsDuringAFlushHaveEachWaitOnce(t *testing.T) {
	p := startCrowd(t, answerSlowly)
	p.monitor.Stop()
	flushed := make(chan error, 1)
	go func() { flushed <- p.rec.ForceFlush(t.Context()) }()
	for range 5 {
		checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
	}
	if err := <-flushed; err != nil {
		t.Error(err)
	}
}

func TestADeadDestinationKeepsNoWaitFromAnother(t *testing.T) {
	p := startCrowd(t, nil, bridge.WithOTLP(&recordertest.Backend{Before: hangsUntil(nil)}))
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if err := p.rec.Shutdown(ctx); err == nil {
		t.Error("Shutdown succeeded")
	}
	checkHasEachSleepOnce(t, p.backend.Spans())
}

func TestShutdownTellsOfARefusalAndSendsTheRest(t *testing.T) {
	var isArmed atomic.Bool
	p := startCrowd(t, func(context.Context) error {
		if isArmed.Swap(false) {
			return status.Error(codes.InvalidArgument, "no such thing")
		}
		return nil
	})
	p.monitor.Stop()
	isArmed.Store(true)
	if err := p.rec.Shutdown(t.Context()); err == nil || !strings.Contains(err.Error(), "no such thing") {
		t.Errorf("got %v", err)
	}
	if m := p.rec.Stats().Markers; m.Exported+m.Failed != m.Recorded || m.Exported < crowdRequests*crowdWaits/2 {
		t.Errorf("the markers are %+v", m)
	}
}

func TestWaitsThatShutdownCannotExportAreCountedAndStayForASnapshot(t *testing.T) {
	for name, options := range map[string][]bridge.Option{"overwriting": nil, "blocking": {bridge.WithBlocking()}} {
		t.Run(name, func(t *testing.T) {
			p := startCrowd(t, hangsUntil(nil), options...)
			p.monitor.Stop()
			otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) { _ = p.rec.ForceFlush(t.Context()) }))
			defer otel.SetErrorHandler(new(recordertest.ErrorLog))
			ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
			defer cancel()
			if err := p.rec.Shutdown(ctx); err == nil || !strings.Contains(err.Error(), "yet to be exported") {
				t.Errorf("got %v", err)
			}
			if m := p.rec.Stats().Markers; m.Dropped != 0 || m.Unsent < crowdRequests*crowdWaits {
				t.Errorf("the markers are %+v", m)
			}
			checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
		})
	}
}

// leftByAKill returns a folder with a copy of a running program's file.
func leftByAKill(t *testing.T, dir string) string {
	left := t.TempDir()
	if err := os.CopyFS(left, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	return left
}

// recoverFrom runs the program anew, and returns what it sends of its earlier runs.
func recoverFrom(t *testing.T, dir string) []spantest.Span {
	backend := new(recordertest.Backend)
	next := recordingtest.NewRecorder(t, bridge.WithOTLP(backend), bridge.WithDir(dir))
	if err := next.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	return backend.Spans()
}

func TestPendingWaitsOutlastAKillAndAreSentOnce(t *testing.T) {
	dir := t.TempDir()
	p := startCrowd(t, hangsUntil(nil), bridge.WithDir(dir))
	defer p.giveUp()
	p.monitor.Stop()
	time.Sleep(1500 * time.Millisecond) // Some of the waits enter the ring meanwhile, and the others hold back.
	p.checkSomeAreOutsideTheRing()
	left := leftByAKill(t, dir)
	checkHasEachSleepOnce(t, inputtest.Spans(t, left))

	checkHasEachSleepOnce(t, recoverFrom(t, left))
	owed := input.Options{Options: format.DefaultOptions(), Owed: new(input.OwedOptions)}
	if again := inputtest.Read(t, left, owed); len(again) > 0 {
		t.Errorf("the file still owes %d spans", len(again))
	}
}

// giveUp shuts down a program whose backend does not answer.
func (p *program) giveUp() {
	ctx, cancel := context.WithTimeout(p.t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := p.rec.Shutdown(ctx); err == nil {
		p.t.Error("Shutdown succeeded")
	}
}

func TestTheNextRunSendsTheWaitsThatShutdownCouldNot(t *testing.T) {
	dir := t.TempDir()
	p := startCrowd(t, hangsUntil(nil), bridge.WithDir(dir))
	p.monitor.Stop()
	p.checkSomeAreOutsideTheRing()
	p.giveUp()
	checkHasEachSleepOnce(t, recoverFrom(t, dir))
}

func TestTheNextRunRepeatsNoWaitThatWasPendingAndSent(t *testing.T) {
	dir := t.TempDir()
	p := startCrowd(t, nil, bridge.WithDir(dir), bridge.WithBufferSize(1<<18))
	p.monitor.Stop() // Counters that are read after the flush would be owed.
	checkHasEachSleepOnce(t, p.exported().all)
	if again := recoverFrom(t, leftByAKill(t, dir)); len(again) > 0 {
		t.Errorf("it sends %d spans, such as %q", len(again), again[0].Name())
	}
}

func TestASnapshotOfOneTraceHasNoPendingWaitOfAnother(t *testing.T) {
	p := startCrowd(t, hangsUntil(nil), bridge.WithDir(t.TempDir()))
	defer p.giveUp()
	p.monitor.Stop()
	var snapshot bytes.Buffer
	if err := p.rec.SnapshotOf(&snapshot, bridge.Selection{Trace: [16]byte{1}}); err != nil {
		t.Fatal(err)
	}
	runs, _, _ := ring.Scan(snapshot.Bytes())
	found := 0
	count := func(r ring.Record) {
		if kind := record.KindOf(r.Payload); kind == record.KindPack || kind == record.KindKept {
			found++
		}
	}
	runs[0].Visit(count)
	for _, r := range runs[0].Open {
		count(r)
	}
	if blocks := bytes.Count(snapshot.Bytes(), []byte(ring.Magic)); found > 0 || blocks > crowdRequests*crowdWaits/5 {
		t.Errorf("it has %d records of other traces, and %d blocks", found, blocks)
	}
}

//go:noinline
func sleepDeep(frames int) {
	if frames > 0 {
		sleepDeep(frames - 1)
		return
	}
	time.Sleep(sureSleep)
}

// waitDeeply keeps some requests that wait at once, each so many times, under the deepest stacks.
func (p *program) waitDeeply(requests, waits int) {
	var all sync.WaitGroup
	for range requests {
		all.Go(func() {
			p.kept("request", func(context.Context) {
				for i := range waits {
					sleepDeep(record.MaxFrames - i)
				}
			})
		})
	}
	all.Wait()
}

func TestTheDefaultFileHoldsAReadingOfWaitsWithTheDeepestStacks(t *testing.T) {
	const requests, waits = 500, 40
	dir := t.TempDir()
	flight := bridge.WithFlightMode(bridge.FlightMode{PerSecond: requests})
	p := startProgram(t, []bridge.Option{bridge.WithDir(dir), flight})
	p.backend.SetBefore(hangsUntil(nil))
	defer p.giveUp()
	p.waitDeeply(requests, waits)
	p.monitor.Stop()
	inFile := len(sleepsIn(inputtest.Spans(t, leftByAKill(t, dir))))
	if hidden := p.rec.Stats().Hidden; inFile != requests*waits || hidden > 0 {
		t.Errorf("the file has %d of %d waits, and %d are hidden", inFile, requests*waits, hidden)
	}
}

func TestThousandsOfDeepWaitsLeaveTheRingItsHistory(t *testing.T) {
	const requests, waits = 100, 40 // As text, their stacks are larger than the buffer.
	p := startProgram(t, nil)
	var earlier context.Context
	p.span(t.Context(), "earlier", func(ctx context.Context) { earlier = ctx })
	for range 5000 { // The chunk of that span is then sealed, and can be reused.
		p.span(t.Context(), "other", func(context.Context) {})
	}
	p.waitDeeply(requests, waits)
	p.exported()
	p.rec.Keep(earlier)

	spans := p.exported()
	if got := spans.one("earlier").Attr(marker.KeyIncomplete); got != "" {
		t.Errorf("the earlier trace is incomplete: %s", got)
	}
	deepest := 0
	for _, wait := range spantest.Named(spans.all, "waiting for time.Sleep") {
		deepest = max(deepest, strings.Count(wait.Attr(marker.KeyStack), "goruntime.sleepDeep\n\t"))
	}
	if got := len(sleepsIn(spans.all)); got != requests*waits || deepest != record.MaxFrames-1 {
		t.Errorf("got %d waits, of up to %d frames", got, deepest)
	}
}
