//go:build !spanmark_off

package goruntime

import (
	"context"
	rtrace "runtime/trace"
	"slices"
	"sync"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// wholeTest is a window that loses nothing, however slow the machine is.
var wholeTest = WithWindow(rtrace.FlightRecorderConfig{MinAge: time.Hour, MaxBytes: 1 << 30})

// told adds up the counts of the events with a name.
func told(spans []spantest.Span, name string) (sum int64) {
	for _, e := range recordingtest.Events(spans, name) {
		sum += number(e.Attributes(), inside.KeyOmittedCount)
	}
	return sum
}

func checkAllThatWasLeftOutIsAdded(t *testing.T, spans []spantest.Span) {
	t.Helper()
	leftOut, added := told(spans, "waits left out"), told(spans, "waits added later")
	if leftOut != added || added == 0 {
		t.Errorf("%d markers were left out, and %d added", leftOut, added)
	}
}

func sleepBriefly(times int) {
	for range times {
		time.Sleep(2 * time.Millisecond)
	}
}

func TestASnapshotPastTheDefaultLimitTakesNoWaitFromATraceThatIsKeptLater(t *testing.T) {
	const requests, waits = 2000, defaultMaxIntervals/2000 + 5
	p := startProgram(t, nil, wholeTest)
	var later context.Context
	p.span(t.Context(), "later", func(ctx context.Context) { later = ctx; sleepBriefly(20) })
	var all sync.WaitGroup
	for range requests {
		all.Go(func() {
			p.span(t.Context(), "other", func(context.Context) {
				for range waits {
					time.Sleep(20 * time.Millisecond)
				}
			})
		})
	}
	all.Wait()
	snapshothook.Of(p.rec.TracerProvider()).Run()

	p.rec.Keep(later)
	spans := p.exported()
	if got := len(spans.waits(spans.one("later"), "sleep")); got != 20 {
		t.Errorf("the kept request has %d waits", got)
	}
	checkAllThatWasLeftOutIsAdded(t, spans.all)
}

func TestTracesThatAreKeptLaterGetWhatWasLeftOutAndNothingTwice(t *testing.T) {
	for name, explain := range map[string]func(*program, []trace.TraceID){
		"by a snapshot": func(p *program, _ []trace.TraceID) { recordingtest.Snapshot(p.t, p.rec) },
		"at a hang": func(p *program, hung []trace.TraceID) {
			p.explainer().ExplainHangs(hung)
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := startProgram(t, nil, wholeTest, WithMaxIntervals(crowdRequests*crowdWaits/2))
			var traces []trace.TraceID
			var requests []context.Context
			for ctx := range p.endCrowd() {
				traces, requests = append(traces, trace.SpanContextFromContext(ctx).TraceID()), append(requests, ctx)
			}
			explain(p, traces)
			for i, ctx := range requests {
				if p.rec.Keep(ctx); i%5 == 0 { // So few together are within the limit.
					p.exported()
				}
			}
			spans := p.exported().all
			checkHasEachSleepOnce(t, spans)
			checkAllThatWasLeftOutIsAdded(t, spans)
			checkHasEachSleepOnce(t, recordingtest.Snapshot(t, p.rec))
		})
	}
}

func TestASpanThatIsOpenAtSeveralSnapshotsGetsWhatEachLeftOutOnceItIsSlow(t *testing.T) {
	for _, sampler := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
		flight := bridge.WithFlightMode(bridge.FlightMode{Slow: time.Hour})
		options := []bridge.Option{bridge.WithSampler(sampler), flight}
		p := startProgram(t, options, wholeTest, WithMaxIntervals(crowdRequests*crowdWaits/2))
		p.span(t.Context(), "open", func(context.Context) {
			for range 3 {
				sleepBriefly(10)
				elsewhere(func() { p.endCrowd() })
				recordingtest.Snapshot(t, p.rec)
			}
			sleepBriefly(10)
		}, trace.WithTimestamp(time.Now().Add(-2*time.Hour)))

		spans := p.exported()
		if got := len(spans.waits(spans.one("open"), "sleep")); got != 40 {
			t.Errorf("with %s the span has %d waits", sampler.Description(), got)
		}
		p.monitor.Stop()
	}
}

func TestWhatWasLeftOutIsAddedWithinTheLimitToo(t *testing.T) {
	const limit = 10
	p := startProgram(t, nil, wholeTest, WithMaxIntervals(limit))
	var request context.Context
	p.span(t.Context(), "request", func(ctx context.Context) { request = ctx; sleepBriefly(3 * limit) })
	recordingtest.Snapshot(t, p.rec)
	p.rec.Keep(request)
	spans := p.exported().all
	if added := told(spans, "waits added later"); added == 0 || added > limit {
		t.Errorf("%d markers were added", added)
	}
	got := int64(len(spantest.Named(spans, "waiting for time.Sleep")))
	if lacking := told(spans, "waits left out") - told(spans, "waits added later"); got+lacking < 3*limit {
		t.Errorf("the request has %d waits, and tells of %d more", got, lacking)
	}
}

func TestASumIsTheSameMarkerOnceTheWindowHasLostPartOfIt(t *testing.T) {
	s := target(1, 0, 7, 0, never)
	sample := func(stack string, start, weight int64) uint64 {
		m := &marker.Marker{Stack: stack, Start: start, Thread: marker.Thread{ID: start}}
		return placement{marker: m, span: s, start: start, weight: weight}.identity()
	}
	if sample("f", 1, 30) != sample("f", 2, 20) || sample("f", 1, 30) == sample("g", 1, 30) {
		t.Error("samples are not told apart by their stacks alone")
	}
}

func TestWhatTheWindowHasLostMeanwhileIsSaidToBeUnknown(t *testing.T) {
	const limit, steps = 40, 30
	p := startProgram(t, nil, WithWindow(rtrace.FlightRecorderConfig{MinAge: 4 * time.Second}), WithMaxIntervals(limit))
	var others sync.WaitGroup
	for range limit {
		others.Go(func() { p.span(t.Context(), "other", func(context.Context) { time.Sleep(time.Second) }) })
	}
	var later context.Context
	p.span(t.Context(), "later", func(ctx context.Context) {
		later = ctx
		var own sync.WaitGroup
		own.Go(func() {
			for range steps {
				time.Sleep(100 * time.Millisecond)
			}
		})
		own.Wait()
	})
	others.Wait()
	recordingtest.Snapshot(t, p.rec)
	time.Sleep(2500 * time.Millisecond)
	p.rec.Keep(later)

	spans := p.exported()
	names, gaps := spans.waitNames("later"), recordingtest.Events(spans.all, "waits not known")
	hasPart := len(names) > 0 && len(names) < steps
	if !hasPart || slices.Contains(names, "waiting for sync.WaitGroup") || len(gaps) != 1 {
		t.Errorf("it has %d gaps and %d waits: %q", len(gaps), len(names), slices.Compact(names))
	}
}
