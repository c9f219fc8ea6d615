package bridge_test

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/marker"
)

const rounds = 21

// A subject is a tracer, and the context of an open span of its own.
type subject struct {
	tracer trace.Tracer
	ctx    context.Context
}

func subjectOf(provider trace.TracerProvider) subject {
	tracer := provider.Tracer("bench")
	ctx, _ := tracer.Start(context.Background(), "parent")
	return subject{tracer, ctx}
}

func (s subject) under(layers int) subject {
	for i := range layers {
		s.ctx = context.WithValue(s.ctx, layer(i), i)
	}
	return s
}

func (s subject) bareSpans(n int) {
	for range n {
		_, span := s.tracer.Start(s.ctx, "child")
		span.End()
	}
}

func (s subject) fullSpans(n int) { recordertest.FullSpans(s.ctx, s.tracer, n) }

func (s subject) ticks(n int) {
	for range n {
		tick.Instant(s.ctx, struct{}{})
	}
}

func (s subject) queries(n int) {
	for i := range n {
		query.Instant(s.ctx, queryFields{"SELECT count FROM stock WHERE item = ?", "stock", i, 4096})
	}
}

func (s subject) intervals(n int) {
	for i := range n {
		query.Begin(s.ctx, queryFields{"SELECT count FROM stock WHERE item = ?", "stock", i, 4096}).End()
	}
}

// parked is an exporter that holds the SDK's batch processor until it is let
// go, so that the processor's goroutine takes no CPU while calls are measured.
type parked struct {
	gate  sync.RWMutex
	spans atomic.Int64
}

func (p *parked) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	p.gate.RLock()
	defer p.gate.RUnlock()
	p.spans.Add(int64(len(spans)))
	return nil
}

func (*parked) Shutdown(context.Context) error { return nil }

// sdkCase measures calls to the SDK with its batch processor, in runs that its
// default queue holds. The queue is emptied between them, unmeasured.
func sdkCase(b *testing.B, name string, layers int, run func(subject, int)) cpubench.Case {
	exporter := new(parked)
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	b.Cleanup(func() { _ = provider.Shutdown(context.Background()) })
	s := subjectOf(provider).under(layers)
	const runs, calls = 30, sdktrace.DefaultMaxQueueSize
	return cpubench.Case{Name: name, Run: func() float64 {
		var spent time.Duration
		for range runs {
			exporter.gate.Lock()
			spent += cpubench.Process(func() { run(s, calls) })
			exporter.gate.Unlock()
			must(b, provider.ForceFlush(context.Background()))
		}
		if n := exporter.spans.Swap(0); n != runs*calls {
			b.Fatalf("the SDK queued %d of %d spans", n, runs*calls)
		}
		return float64(spent) / (runs * calls)
	}}
}

var sinceSink time.Duration

func sinceCase() cpubench.Case {
	start := time.Now()
	return cpubench.PerCall("since", 500_000, func(n int) {
		for range n {
			sinceSink = time.Since(start)
		}
	})
}

// BenchmarkGoalRecorderCalls measures what a call costs the program, with
// default settings and without the export on either side.
func BenchmarkGoalRecorderCalls(b *testing.B) {
	rec := recordertest.DefaultSized(b)
	own := subjectOf(rec.TracerProvider())
	deep := own.under(8)
	neverSample := sdktrace.WithSampler(sdktrace.ParentBased(sdktrace.NeverSample()))
	unsampled := subjectOf(sdktrace.NewTracerProvider(neverSample))
	off := marker.NewCategory("Off")
	off.SetEnabled(false)
	disabled, disabledTick := bridge.Define[queryFields]("disabled", off), bridge.Define[struct{}]("disabled tick", off)

	// A round of spans allocates about as much as the SDK's does: enough for several collections.
	const markers, spans = 500_000, 500_000
	r := cpubench.Interleave(rounds, sinceCase(),
		cpubench.PerCall("tick", markers, own.ticks), cpubench.PerCall("deep tick", markers, deep.ticks),
		cpubench.PerCall("query", markers, own.queries), cpubench.PerCall("deep query", markers, deep.queries),
		cpubench.PerCall("disabled tick", 10*markers, func(n int) {
			for range n {
				disabledTick.Instant(own.ctx, struct{}{})
			}
		}),
		cpubench.PerCall("disabled", 4*markers, func(n int) {
			for i := range n {
				disabled.Instant(own.ctx, queryFields{"SELECT count FROM stock WHERE item = ?", "stock", i, 4096})
			}
		}),
		cpubench.PerCall("interval", markers, own.intervals),
		cpubench.PerCall("deep interval", markers, deep.intervals),
		cpubench.PerCall("bare", spans, own.bareSpans),
		sdkCase(b, "SDK bare", 0, subject.bareSpans),
		cpubench.PerCall("SDK unsampled", spans, unsampled.bareSpans),
		cpubench.PerCall("deep bare", spans, deep.bareSpans),
		sdkCase(b, "SDK deep bare", 8, subject.bareSpans),
		cpubench.PerCall("full", spans, own.fullSpans),
		sdkCase(b, "SDK full", 0, subject.fullSpans),
		cpubench.PerCall("deep full", spans, deep.fullSpans),
		sdkCase(b, "SDK deep full", 8, subject.fullSpans),
	)
	stats := rec.Stats()
	allRecorded := stats.Markers.Recorded == 6*rounds*markers && stats.Spans.Recorded == 4*rounds*spans
	if !allRecorded || stats.Markers.Dropped+stats.Spans.Dropped != 0 {
		b.Fatalf("not every call wrote its record: %+v", stats)
	}

	costs := func(a, b string) string { return fmt.Sprintf("%.1f ns, beside %.1f", r.Cost(a), r.Cost(b)) }
	allocs := func(run func(int)) string {
		return fmt.Sprintf("; %v allocations", testing.AllocsPerRun(1000, func() { run(1) }))
	}
	cpubench.AtMost("Marker, no payload / time.Since",
		r.Ratio("tick", "since"), 1, costs("tick", "since")+allocs(own.ticks))
	cpubench.AtMost("Marker, two strings and two ints / time.Since",
		r.Ratio("query", "since"), 1.5, costs("query", "since")+allocs(own.queries))
	cpubench.AtMost("Disabled marker, no payload / time.Since",
		r.Ratio("disabled tick", "since"), 0.15, costs("disabled tick", "since"))
	cpubench.AtMost("Disabled marker, four fields / time.Since",
		r.Ratio("disabled", "since"), 0.15, costs("disabled", "since"))
	cpubench.AtLeast("SDK's span, 4 attributes and an event / typed interval",
		r.Ratio("SDK full", "interval"), 20, costs("interval", "SDK full")+allocs(own.intervals))
	cpubench.AtLeast("Bare child span: SDK / spanmark",
		r.Ratio("SDK bare", "bare"), 7, costs("bare", "SDK bare")+allocs(own.bareSpans))
	cpubench.AtLeast("Bare child span: SDK's unsampled / spanmark",
		r.Ratio("SDK unsampled", "bare"), 1, costs("bare", "SDK unsampled"))
	cpubench.AtLeast("Span, 4 attributes and an event: SDK / spanmark",
		r.Ratio("SDK full", "full"), 4, costs("full", "SDK full")+allocs(own.fullSpans))
	for _, row := range [][3]string{
		{"marker, no payload / time.Since", "deep tick", "since"},
		{"marker, four fields / time.Since", "deep query", "since"},
		{"SDK's span / typed interval", "SDK deep full", "deep interval"},
		{"bare span, SDK / spanmark", "SDK deep bare", "deep bare"},
		{"full span, SDK / spanmark", "SDK deep full", "deep full"},
	} {
		detail := fmt.Sprintf("%.2fx; %s", r.Ratio(row[1], row[2]), costs(row[1], row[2]))
		cpubench.Figure("Eight layers deep: "+row[0], detail)
	}
}

// BenchmarkGoalRecorderGoroutines compares a record's cost when two goroutines
// write at once with that when one does.
func BenchmarkGoalRecorderGoroutines(b *testing.B) {
	s := subjectOf(recordertest.DefaultSized(b).TracerProvider())
	both := func(run func(int)) func(int) {
		return func(n int) {
			var wg sync.WaitGroup
			wg.Go(func() { run(n / 2) })
			wg.Go(func() { run(n / 2) })
			wg.Wait()
		}
	}
	r := cpubench.Interleave(rounds,
		cpubench.PerCall("markers", 2_000_000, s.queries),
		cpubench.PerCall("markers twice", 2_000_000, both(s.queries)),
		cpubench.PerCall("spans", 500_000, s.bareSpans),
		cpubench.PerCall("spans twice", 500_000, both(s.bareSpans)))
	for _, what := range []string{"markers", "spans"} {
		costs := fmt.Sprintf("%.1f ns, beside %.1f", r.Cost(what+" twice"), r.Cost(what))
		cpubench.AtMost("Two goroutines / one, "+what, r.Ratio(what+" twice", what), 1.2, costs)
	}
}

// BenchmarkGoalRecorderMapped compares a warm mapped buffer with the heap's. The
// disk is that of the test's temporary folder.
func BenchmarkGoalRecorderMapped(b *testing.B) {
	tmpfs, err := os.MkdirTemp("/dev/shm", "spanmark") //nolint:usetesting // It has to be on tmpfs.
	must(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(tmpfs) })
	works := []struct {
		name  string
		calls int
		run   func(subject, int)
	}{
		{"marker", 1_000_000, subject.queries},
		{"bare span", 300_000, subject.bareSpans},
		{"full span", 150_000, subject.fullSpans},
	}
	places := [][2]string{{"heap", ""}, {"tmpfs", tmpfs}, {"disk", b.TempDir()}}
	subjects := map[string]subject{}
	for _, place := range places {
		subjects[place[0]] = subjectOf(recordertest.DefaultSized(b, bridge.WithDir(place[1])).TracerProvider())
		subjects[place[0]].queries(1_000_000)
	}
	var cases []cpubench.Case
	for _, w := range works {
		for _, place := range places {
			run := func(n int) { w.run(subjects[place[0]], n) }
			cases = append(cases, cpubench.PerCall(w.name+place[0], w.calls, run))
		}
	}
	r := cpubench.Interleave(rounds, cases...)
	for _, w := range works {
		onHeap, onTmpfs, onDisk := w.name+"heap", w.name+"tmpfs", w.name+"disk"
		cpubench.AtMost("Mapped on tmpfs / heap, "+w.name, r.Ratio(onTmpfs, onHeap), 1.1,
			fmt.Sprintf("%.1f ns, beside %.1f; on disk %.2fx",
				r.Cost(onTmpfs), r.Cost(onHeap), r.Ratio(onDisk, onHeap)))
	}
}

// BenchmarkGoalRecorderSoak records spans and markers from two goroutines as
// fast as they can, with a mapped buffer and an export that cannot keep up, and
// leaks a span for each request. The usual run is four seconds, and the soak
// forty. The live heap rises and falls with each pass of the export, so halves of
// the soak are compared by their means.
func BenchmarkGoalRecorderSoak(b *testing.B) {
	sink := recordertest.StartSink(b)
	rec := recordertest.DefaultSized(b, bridge.WithDir(b.TempDir()), bridge.WithOTLP(sink.Client()))
	tracer := rec.TracerProvider().Tracer("bench")
	var peak int64
	meanHeap := func(d time.Duration) float64 {
		ctx, stop := context.WithTimeout(context.Background(), d)
		defer stop()
		var wg sync.WaitGroup
		defer wg.Wait()
		for range 2 {
			wg.Go(func() {
				for ctx.Err() == nil {
					request, span := tracer.Start(ctx, "request")
					s := subject{tracer, request}
					s.fullSpans(20)
					s.queries(20)
					s.intervals(20)
					span.End()
					tracer.Start(ctx, "leaked")
				}
			})
		}
		var sum, samples int64
		for ; ctx.Err() == nil; samples++ {
			time.Sleep(100 * time.Millisecond)
			live := liveHeap()
			sum, peak = sum+live, max(peak, live)
		}
		return float64(sum) / float64(samples) / (1 << 20)
	}
	usual, first, second := meanHeap(4*time.Second), meanHeap(20*time.Second), meanHeap(20*time.Second)
	stats := rec.Stats()
	detail := fmt.Sprintf("%.0f MiB, beside %.0f; %.0f in the usual run; at most %d; %d records",
		second, first, usual, peak>>20, stats.Spans.Recorded+stats.Markers.Recorded)
	cpubench.AtMost("Live heap in a soak: second half / first", second/first, 1.1, detail)
}
