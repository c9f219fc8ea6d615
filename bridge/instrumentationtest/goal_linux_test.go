package instrumentationtest

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

// The benchmarks here measure the CPU time of the whole process for a request whose spans
// reach a backend in another process, over OTLP/HTTP. Requests come in bursts with pauses
// between them, which the SDK keeps up with. A round in which a span is lost is void.
const (
	rounds = 41
	bursts = 40
	// spansInBurst stays under the SDK's queue of 2,048, and pause lets the SDK empty that.
	spansInBurst = 1600
	pause        = 15 * time.Millisecond
)

// A bench has a backend, and makes providers that send to it.
type bench struct {
	*testing.B
	sink recordertest.Sink
}

func newBench(b *testing.B) bench { return bench{b, recordertest.StartSink(b)} }

func (b bench) sdk(options ...sdktrace.TracerProviderOption) trace.TracerProvider {
	provider := sdktrace.NewTracerProvider(append(options, sdktrace.WithBatcher(b.sink.Exporter(b.B)))...)
	b.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
	return provider
}

func (b bench) spanmark(options ...bridge.Option) trace.TracerProvider {
	return recordertest.DefaultSized(b.B, append(options, bridge.WithOTLP(b.sink.Client()))...).TracerProvider()
}

// A trial is a provider under a workload.
type trial struct {
	name     string
	provider trace.TracerProvider
	work     workload
	// sendsNothing says that the provider has no span for the backend.
	sendsNothing bool
	// isParallel divides each burst between two goroutines.
	isParallel bool
}

func noOp(work workload) trial {
	return trial{name: "no-op", provider: noop.NewTracerProvider(), work: work, sendsNothing: true}
}

// run returns each trial's cost of a request in each round, in nanoseconds.
func (b bench) run(trials ...trial) cpubench.Results {
	var cases []cpubench.Case
	for _, t := range trials {
		cases = append(cases, b.caseOf(t))
	}
	return cpubench.Interleave(rounds, cases...)
}

func (b bench) caseOf(t trial) cpubench.Case {
	workers := []func(){t.work.prepare(t.provider)}
	if t.isParallel {
		workers = append(workers, t.work.prepare(t.provider))
	}
	// Requests of few spans would make bursts that are far longer than the others.
	each := spansInBurst / max(t.work.spans, 4) / len(workers)
	requests := bursts * each * len(workers)
	want := requests * t.work.spans
	if t.sendsNothing {
		want = 0
	}
	round := func() {
		for range bursts {
			burst(workers, each)
			time.Sleep(pause)
		}
		if provider, ok := t.provider.(recordertest.Provider); ok {
			must(b, provider.ForceFlush(context.Background()))
		}
	}
	return cpubench.Case{Name: t.name, Run: func() float64 {
		for range 5 {
			if spent := cpubench.Process(round); b.sink.TakeCount(b.B) == want {
				return float64(spent) / float64(requests)
			}
		}
		b.Fatalf("%s lost spans in five rounds running, so the row is void", t.name)
		return 0
	}}
}

func burst(workers []func(), each int) {
	var all sync.WaitGroup
	for _, work := range workers {
		all.Go(func() {
			for range each {
				work()
			}
		})
	}
	all.Wait()
}

func costs(r cpubench.Results, own, other string) string {
	return fmt.Sprintf("%.2f µs, beside %.2f", r.Cost(own)/1e3, r.Cost(other)/1e3)
}

// reportShare prints how many times cheaper a recorder's share of a request is than the
// SDK's. A provider's share is its cost less the no-op provider's.
func reportShare(work string, r cpubench.Results, own, sdk string, goal float64) {
	detail := fmt.Sprintf("%s and %.2f for the no-op; the whole request %.2fx",
		costs(r, own, sdk), r.Cost("no-op")/1e3, r.Ratio(sdk, own))
	// The larger share divides. The smaller can come out under zero, which would rank its best round last.
	cpubench.AtLeast(work+": SDK's share / spanmark's", 1/r.Less("no-op").Ratio(own, sdk), goal, detail)
}

// BenchmarkGoalRecorderHTTP measures [httpRequest] under each way to set up a provider.
func BenchmarkGoalRecorderHTTP(tb *testing.B) {
	b := newBench(tb)
	exporting := recordertest.DefaultSized(tb, bridge.WithSpanExporter(b.sink.Exporter(tb))).TracerProvider()
	never := sdktrace.ParentBased(sdktrace.NeverSample())
	flight := b.spanmark(bridge.WithSampler(never), bridge.WithFlightMode(bridge.FlightMode{Slow: time.Second}))
	work := httpRequest
	r := b.run(
		noOp(work),
		trial{name: "SDK", provider: b.sdk(), work: work},
		trial{name: "default", provider: b.spanmark(), work: work},
		trial{name: "parallel", provider: b.spanmark(), work: work, isParallel: true},
		trial{name: "mapped", provider: b.spanmark(bridge.WithDir(b.TempDir())), work: work},
		trial{name: "exporter", provider: exporting, work: work},
		trial{name: "SDK, processor", provider: b.sdk(sdktrace.WithSpanProcessor(new(enricher))), work: work},
		trial{name: "processor", provider: b.spanmark(bridge.WithSpanProcessor(new(enricher))), work: work},
		trial{name: "SDK, unsampled", provider: b.sdk(sdktrace.WithSampler(never)), work: work, sendsNothing: true},
		trial{name: "flight", provider: flight, work: work, sendsNothing: true},
	)
	reportShare("otelhttp request", r, "default", "SDK", 7)
	reportShare("With WithDir", r, "mapped", "SDK", 6)
	reportShare("With a processor", r, "processor", "SDK, processor", 4)
	cpubench.AtMost("Through WithSpanExporter / SDK", r.Ratio("exporter", "SDK"), 1, costs(r, "exporter", "SDK"))
	cpubench.AtMost("In flight mode / SDK, nothing sampled",
		r.Ratio("flight", "SDK, unsampled"), 1.25, costs(r, "flight", "SDK, unsampled"))
	cpubench.AtMost("Two goroutines / one", r.Ratio("parallel", "default"), 1.15, costs(r, "parallel", "default"))
}

// BenchmarkGoalRecorderGRPC measures [grpcCall] with a ratio sampler that is set to 1.
func BenchmarkGoalRecorderGRPC(tb *testing.B) {
	b := newBench(tb)
	sampler := sdktrace.ParentBased(sdktrace.TraceIDRatioBased(1))
	r := b.run(
		noOp(grpcCall),
		trial{name: "SDK", provider: b.sdk(sdktrace.WithSampler(sampler)), work: grpcCall},
		trial{name: "spanmark", provider: b.spanmark(bridge.WithSampler(sampler)), work: grpcCall},
	)
	reportShare("otelgrpc call", r, "spanmark", "SDK", 6)
}

// BenchmarkGoalRecorderMarkers measures a root with ten markers of four fields, beside the
// same as spans or events.
func BenchmarkGoalRecorderMarkers(tb *testing.B) {
	b := newBench(tb)
	sdk, own := b.sdk(), b.spanmark()
	r := b.run(
		trial{name: "SDK's spans", provider: sdk, work: tenSpans},
		trial{name: "own spans", provider: own, work: tenSpans},
		trial{name: "intervals", provider: own, work: tenIntervals},
		trial{name: "SDK's events", provider: sdk, work: tenEvents},
		trial{name: "own events", provider: own, work: tenEvents},
		trial{name: "instants", provider: own, work: tenInstants},
	)
	for _, row := range []struct {
		markers, other string
		goal           float64
	}{
		{"intervals", "SDK's spans", 7}, {"intervals", "own spans", 1},
		{"instants", "SDK's events", 3}, {"instants", "own events", 1},
	} {
		cpubench.AtLeast(fmt.Sprintf("A root with ten: %s / %s", row.other, row.markers),
			r.Ratio(row.other, row.markers), row.goal, costs(r, row.markers, row.other))
	}
}

// BenchmarkGoalRecorderIdle measures a recorder with a folder and a destination that is
// given nothing for 20 seconds.
func BenchmarkGoalRecorderIdle(tb *testing.B) {
	b := newBench(tb)
	b.spanmark(bridge.WithDir(b.TempDir()))
	time.Sleep(time.Second)
	const idle = 20 * time.Second
	spent := cpubench.Process(func() { time.Sleep(idle) })
	cpubench.AtMost("Idle with WithDir, in percent of a core", 100*spent.Seconds()/idle.Seconds(), 0.1, spent.String())
}
