package bridge_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"testing"
	"time"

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

// debugLines logs below the level of the program's own handler.
func (s subject) debugLines(n int) {
	logger := slog.New(bridge.NewLogHandler(slog.NewJSONHandler(io.Discard, nil), nil))
	for i := range n {
		logger.LogAttrs(s.ctx, slog.LevelDebug, "counted the stock", slog.String("table", "stock"), slog.Int("rows", i))
	}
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

// BenchmarkGoalRecorderCalls measures what a marker's call costs the program, without the
// export. Package instrumentationtest measures what is delivered.
func BenchmarkGoalRecorderCalls(b *testing.B) {
	rec := recordertest.DefaultSized(b)
	own := subjectOf(rec.TracerProvider())
	deep := own.under(8)
	off := marker.NewCategory("Off")
	off.SetEnabled(false)
	disabled, disabledTick := bridge.Define[queryFields]("disabled", off), bridge.Define[struct{}]("disabled tick", off)

	const markers = 500_000
	cases := []cpubench.Case{
		cpubench.PerCall("Instant, no field", markers, own.ticks),
		cpubench.PerCall("Instant, no field, eight layers deep", markers, deep.ticks),
		cpubench.PerCall("Instant, four fields", markers, own.queries),
		cpubench.PerCall("Instant, four fields, eight layers deep", markers, deep.queries),
		cpubench.PerCall("Interval, four fields", markers, own.intervals),
		cpubench.PerCall("Interval, four fields, eight layers deep", markers, deep.intervals),
		cpubench.PerCall("Debug line through slog, two attributes", markers/5, own.debugLines),
		cpubench.PerCall("Disabled, no field", 10*markers, func(n int) {
			for range n {
				disabledTick.Instant(own.ctx, struct{}{})
			}
		}),
		cpubench.PerCall("Disabled, four fields", 4*markers, func(n int) {
			for i := range n {
				disabled.Instant(own.ctx, queryFields{"SELECT count FROM stock WHERE item = ?", "stock", i, 4096})
			}
		}),
	}
	r := cpubench.Interleave(rounds, append(cases, sinceCase())...)
	if c := rec.Stats().Markers; c.Recorded != 6*rounds*markers || c.Dropped != 0 {
		b.Fatalf("not every call wrote its record: %+v", c)
	}
	for _, c := range cases {
		cpubench.Figure(c.Name, fmt.Sprintf("%.1f ns, %.2fx time.Since", r.Cost(c.Name), r.Ratio(c.Name, "since")))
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
