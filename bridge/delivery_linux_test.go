package bridge_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

// BenchmarkGoalRecorderDelivered measures the process's CPU time for a span that
// reaches a backend over OTLP/HTTP. Both sides get 500 spans and then a pause of
// 10 ms, which the SDK keeps up with. A round in which either loses a span is void.
func BenchmarkGoalRecorderDelivered(b *testing.B) {
	sink := recordertest.StartSink(b)
	sdk := sink.SDK(b)
	rec := recordertest.DefaultSized(b, bridge.WithOTLP(sink.Client()))
	const bursts, each = 60, 500
	paced := func(name string, provider recordertest.Provider) cpubench.Case {
		subject := subjectOf(provider)
		return cpubench.Case{Name: name, Run: func() float64 {
			for range 5 {
				spent := cpubench.Process(func() {
					for range bursts {
						subject.fullSpans(each)
						time.Sleep(10 * time.Millisecond)
					}
					must(b, provider.ForceFlush(context.Background()))
				})
				if sink.TakeCount(b) == bursts*each {
					return float64(spent) / (bursts * each)
				}
			}
			b.Fatalf("%s lost spans in five rounds running, so the row is void", name)
			return 0
		}}
	}
	r := cpubench.Interleave(11, paced("SDK", sdk), paced("spanmark", rec.TracerProvider()))
	costs := fmt.Sprintf("%.0f ns, beside %.0f", r.Cost("spanmark"), r.Cost("SDK"))
	cpubench.AtLeast("Span delivered as OTLP protobuf: SDK / spanmark", r.Ratio("SDK", "spanmark"), 7, costs)
}

// BenchmarkGoalRecorderBurst makes a million spans from two goroutines as fast as they can.
func BenchmarkGoalRecorderBurst(b *testing.B) {
	const total = 1_000_000
	sink := recordertest.StartSink(b)
	sdk := sink.SDK(b)
	rec := recordertest.DefaultSized(b, bridge.WithOTLP(sink.Client()))
	burst := func(provider recordertest.Provider) (delivered int, took time.Duration) {
		subject, start := subjectOf(provider), time.Now()
		var wg sync.WaitGroup
		wg.Go(func() { subject.fullSpans(total / 2) })
		wg.Go(func() { subject.fullSpans(total / 2) })
		wg.Wait()
		took = time.Since(start).Round(time.Millisecond)
		must(b, provider.ForceFlush(context.Background()))
		return sink.TakeCount(b), took
	}
	delivered, took := burst(sdk)
	cpubench.Figure("Burst of 1,000,000 spans: SDK",
		fmt.Sprintf("%d delivered, %d lost; made in %v", delivered, total-delivered, took))
	delivered, took = burst(rec.TracerProvider())
	lost := int(rec.Stats().Spans.Lost())
	cpubench.Figure("Burst of 1,000,000 spans: spanmark",
		fmt.Sprintf("%d delivered, %d counted as lost; made in %v", delivered, lost, took))
	if delivered+lost != total {
		b.Fatalf("%d spans are not accounted for", total-delivered-lost)
	}
}
