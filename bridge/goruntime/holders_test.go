//go:build !spanmark_off

package goruntime

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// holdUp has "waiter" wait for the lock of "holder", which then ends. The waiter goes on with then.
func (p *program) holdUp(then func(context.Context)) {
	var mu sync.Mutex
	var holder sync.WaitGroup
	holder.Go(func() { p.span(p.t.Context(), "holder", func(context.Context) { holdFor(&mu, 2*pause) }) })
	time.Sleep(pause)
	p.span(p.t.Context(), "waiter", func(ctx context.Context) {
		passThrough(&mu)
		holder.Wait()
		then(ctx)
	})
}

func TestStopExplainsTheHolderOfWhatWasKeptJustBefore(t *testing.T) {
	p := startProgram(t, nil)
	p.kept("first", func(context.Context) {}) // The next pass is then a second away.
	p.holdUp(func(ctx context.Context) { p.rec.Keep(ctx) })
	p.monitor.Stop()
	if got := p.exported().waitNames("holder"); !slices.Equal(got, []string{"waiting for time.Sleep"}) {
		t.Errorf("the holder has the waits %q", got)
	}
}

func TestAHolderThatASnapshotFoundIsKeptWithItsWaiter(t *testing.T) {
	for _, isKept := range []bool{false, true} {
		p := startProgram(t, nil)
		p.holdUp(func(ctx context.Context) {
			recordingtest.Snapshot(t, p.rec)
			if isKept {
				p.rec.Keep(ctx)
			}
		})
		if holders := spantest.Named(p.exported().all, "holder"); (len(holders) == 1) != isKept {
			t.Errorf("the waiter is kept: %v, and %d holders are exported", isKept, len(holders))
		}
		p.monitor.Stop()
	}
}

// queueBehind has "bystander", and then the kept "victim", queue for a lock that hold takes first.
func (p *program) queueBehind(hold func(*sync.Mutex)) {
	var mu sync.Mutex
	var all sync.WaitGroup
	all.Go(func() { hold(&mu) })
	time.Sleep(pause)
	all.Go(func() { p.span(p.t.Context(), "bystander", func(context.Context) { holdFor(&mu, time.Millisecond) }) })
	time.Sleep(pause)
	p.kept("victim", func(context.Context) { passThrough(&mu) })
	all.Wait()
}

func TestThePreviousInLineIsNotKeptForAHolderInNoSpan(t *testing.T) {
	p := startProgram(t, nil)
	p.queueBehind(func(mu *sync.Mutex) { holdFor(mu, 5*pause) })

	spans := p.exported()
	waits := spans.waits(spans.one("victim"), "lock")
	if len(waits) != 1 || waits[0].Attr(marker.KeyBehindStack) == "" {
		t.Errorf("the victim has the waits %q, and is behind nobody", spans.waitNames("victim"))
	}
	if len(spantest.Named(spans.all, "bystander")) > 0 {
		t.Error("the bystander is kept")
	}
}

func TestShutdownSendsTheHolderOfWhatWasKeptJustBefore(t *testing.T) {
	p := startProgram(t, nil)
	p.kept("first", func(context.Context) {}) // The next pass is then a second away.
	p.holdUp(func(ctx context.Context) { p.rec.Keep(ctx) })
	if err := p.rec.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := p.exported().waitNames("holder"); !slices.Equal(got, []string{"waiting for time.Sleep"}) {
		t.Errorf("the holder has the waits %q", got)
	}
}

func TestAGoroutineThatWasStartedBeforeTheWaiterCountsForItsSpan(t *testing.T) {
	p := startProgram(t, nil)
	for round := range 2 { // What the first round remembers must not spoil the second.
		var mu sync.Mutex
		loaded := make(chan int)
		var other sync.WaitGroup
		holder, waiter := fmt.Sprint("holder ", round), fmt.Sprint("waiter ", round)
		other.Go(func() {
			p.span(t.Context(), holder, func(context.Context) {
				var own sync.WaitGroup
				own.Go(func() { holdFor(&mu, 2*pause) })
				own.Go(func() { time.Sleep(4 * pause); close(loaded); time.Sleep(pause) })
				own.Wait()
			})
		})
		time.Sleep(pause)
		p.kept(waiter, func(context.Context) { passThrough(&mu) })
		p.exported()
		p.kept("receiver "+holder, func(context.Context) { <-loaded })
		other.Wait()

		spans := p.exported()
		for _, name := range []string{waiter, "receiver " + holder} {
			waits := spans.waits(spans.one(name), "lock", "channel")
			if len(waits) != 1 || linksOf(waits[0])[marker.LinkEndedBy] != spans.one(holder).SpanID() {
				t.Errorf("%s has the waits %q, and no link to the holder", name, spans.waitNames(name))
			}
		}
	}
}

func TestAHolderWhoseSpanHasEndedCountsForNoSpanAroundThat(t *testing.T) {
	p := startProgram(t, nil)
	var mu sync.Mutex
	var spans spanList
	p.span(t.Context(), "around", func(ctx context.Context) {
		p.span(ctx, "ends at once", func(context.Context) { go holdFor(&mu, 3*pause) })
		time.Sleep(pause)
		p.kept("waiter", func(context.Context) { passThrough(&mu) })
		spans = p.exported()
	})
	if waits := spans.waits(spans.one("waiter"), "lock"); len(waits) != 1 || len(linksOf(waits[0])) > 0 {
		t.Errorf("the waiter has the waits %q, or a link", spans.waitNames("waiter"))
	}
}

func TestAGoroutineThatWasStartedBeforeTheWaiterIsFoundAheadInTheQueue(t *testing.T) {
	p := startProgram(t, nil)
	p.queueBehind(func(mu *sync.Mutex) {
		p.span(t.Context(), "holder", func(context.Context) {
			var own sync.WaitGroup
			own.Go(func() { holdFor(mu, 5*pause); time.Sleep(pause) })
			own.Wait()
		})
	})

	spans := p.exported()
	waits := spans.waits(spans.one("victim"), "lock")
	if len(waits) != 1 || linksOf(waits[0])[marker.LinkBehind] != spans.one("holder").SpanID() {
		t.Errorf("the victim has the waits %q, or is behind another", spans.waitNames("victim"))
	}
}
