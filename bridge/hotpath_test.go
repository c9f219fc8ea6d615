package bridge_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/marker"
)

func TestASpanKeepsNeitherItsContextNorTheSpanBeforeIt(t *testing.T) {
	eachProvider(t, func(t *testing.T, tp provider) {
		tracer := tp.Tracer("test")
		value := new([1 << 10]byte)
		kept := weak.Make(value)
		_, previous := tracer.Start(context.WithValue(t.Context(), layer(0), value), "job")
		previous.End()
		runtime.GC()
		equal(t, "the context's value is alive", kept.Value() != nil, false)
		staysFlat(t, func() {
			for range 5000 {
				_, previous = tracer.Start(trace.ContextWithSpan(context.Background(), previous), "job")
				previous.End()
			}
		})
		runtime.KeepAlive(previous)
	})
}

func TestInABubbleSpansHaveItsTimeAndOutsideTheRealOne(t *testing.T) {
	eachProvider(t, func(t *testing.T, tp provider) {
		seen := tracetest.NewSpanRecorder()
		tp.RegisterSpanProcessor(seen)
		timed := func(work func()) (before, after time.Time, s sdktrace.ReadOnlySpan) {
			before = time.Now()
			_, span := tp.Tracer("test").Start(context.Background(), "span")
			work()
			span.End()
			return before, time.Now(), seen.Ended()[len(seen.Ended())-1]
		}
		for range 3 {
			synctest.Test(t, func(t *testing.T) {
				before, after, s := timed(func() { time.Sleep(time.Hour) })
				equal(t, "in the bubble", []time.Time{s.StartTime(), s.EndTime()}, []time.Time{before, after})
			})
			before, after, s := timed(func() {})
			if s.StartTime().Before(before.Add(-time.Second)) || s.EndTime().After(after.Add(time.Second)) {
				t.Errorf("at %v a span ran from %v to %v", before, s.StartTime(), s.EndTime())
			}
		}
	})
}

func TestARecorderOfABubbleIsTheDefaultOnlyThere(t *testing.T) {
	bridge.SetDefault(nil)
	entity := bridge.NewEntity("tenant", "acme")
	made, used := make(chan struct{}), make(chan struct{})
	go func() {
		<-made
		for range 20_000 { // They would fill chunks, and so wake the export.
			bridge.Mark(context.Background(), "outside")
		}
		entity.Release()
		close(used)
	}()
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		rec, err := bridge.New(bridge.WithOTLP(&b), bridge.WithBufferSize(1<<20))
		must(t, err)
		close(made)
		<-used
		bridge.Begin(t.Context(), "inside").End()
		must(t, rec.Shutdown(t.Context()))
		equal(t, "spans", outline(b.Spans()), []string{"inside"})
	})
}

// A sorter is a sampler that reorders the attributes that it is given.
type sorter struct{ sdktrace.Sampler }

func (s sorter) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	if set := attribute.NewSet(p.Attributes...); set.Len() != 2 {
		return sdktrace.SamplingResult{Decision: sdktrace.Drop}
	}
	return s.Sampler.ShouldSample(p)
}

func TestASamplerGetsAListOfAttributesOfItsOwn(t *testing.T) {
	own := sorter{sdktrace.AlwaysSample()}
	for _, sampler := range []sdktrace.Sampler{
		own, sdktrace.ParentBased(own),
		sdktrace.ParentBased(sdktrace.NeverSample(), sdktrace.WithRemoteParentNotSampled(own)),
	} {
		given := []attribute.KeyValue{attribute.Int("z", 1), attribute.Int("a", 2)}
		want := slices.Clone(given)
		ctx := t.Context()
		if sampler.Description() != own.Description() && sampler != sdktrace.ParentBased(own) {
			ctx = trace.ContextWithSpanContext(ctx, unsampledRemote)
		}
		tracer := newRecorder(t, bridge.WithSampler(sampler)).TracerProvider().Tracer("test")
		_, span := tracer.Start(ctx, "span", trace.WithAttributes(given...))
		equal(t, "it saw them, and the caller's are as they were",
			[]bool{span.IsRecording(), slices.Equal(given, want)}, []bool{true, true})
	}
}

func TestEachFormOfParentBasedDecidesAsInTheSDK(t *testing.T) {
	always, never := sdktrace.AlwaysSample(), sdktrace.NeverSample()
	state, _ := trace.ParseTraceState("a=b")
	for _, sampler := range []sdktrace.Sampler{
		sdktrace.ParentBased(never), sdktrace.ParentBased(always), never, always,
		sdktrace.ParentBased(never, sdktrace.WithRemoteParentSampled(never)),
		sdktrace.ParentBased(never, sdktrace.WithRemoteParentNotSampled(always)),
		sdktrace.ParentBased(always, sdktrace.WithLocalParentSampled(sdktrace.TraceIDRatioBased(0))),
		sdktrace.ParentBased(always, sdktrace.WithLocalParentNotSampled(sorter{always})),
		sdktrace.ParentBased(always, sdktrace.WithRemoteParentSampled(never),
			sdktrace.WithLocalParentNotSampled(sdktrace.ParentBased(never))),
		sdktrace.AlwaysRecord(sdktrace.ParentBased(never)),
	} {
		own := newRecorder(t, bridge.WithSampler(sampler)).TracerProvider()
		sdk := sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler))
		for bits := range 32 {
			bit := func(i int) byte { return byte(bits >> i & 1) }
			ctx := trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{
				TraceID: trace.TraceID{bit(0)}, SpanID: trace.SpanID{bit(1)},
				TraceFlags: trace.TraceFlags(bit(2)), Remote: bit(3) == 1, TraceState: state,
			}))
			options := []trace.SpanStartOption{trace.WithNewRoot()}[:bit(4)]
			outcome := func(provider trace.TracerProvider) []any {
				_, span := provider.Tracer("test").Start(ctx, "span", options...)
				defer span.End()
				sc := span.SpanContext()
				return []any{span.IsRecording(), sc.IsSampled(), sc.TraceState().String()}
			}
			equal(t, fmt.Sprintf("%s, parent %05b", sampler.Description(), bits), outcome(own), outcome(sdk))
		}
	}
}

func TestParentBasedNeedsNoRootSamplerWhereEverySpanHasAParent(t *testing.T) {
	tracer := newRecorder(t, bridge.WithSampler(sdktrace.ParentBased(nil))).TracerProvider().Tracer("test")
	_, span := tracer.Start(trace.ContextWithSpanContext(t.Context(), unsampledRemote), "span")
	equal(t, "it is recording", span.IsRecording(), false)
}

func TestAnIntervalThatIsBegunWithBothTimesKeepsItsEnd(t *testing.T) {
	rec := newRecorder(t)
	between := bridge.Between(time.Unix(1, 0), time.Unix(3, 0))
	query.Begin(t.Context(), queryFields{}, between, bridge.Named("begun")).EndWith(queryFields{Rows: 1})
	_, started := query.Start(t.Context(), queryFields{}, between, bridge.Named("started"))
	started.End()
	since := query.Begin(t.Context(), queryFields{}, bridge.Since(time.Unix(1, 0)), bridge.Named("since"))
	time.Sleep(time.Millisecond)
	beforeEnd := time.Now().Add(-100 * time.Microsecond)
	since.End()

	spans := snapshot(t, rec)
	for _, name := range []string{"begun", "started"} {
		s := one(t, spans, name)
		equal(t, name, []uint64{uint64(s.StartTimestamp()), uint64(s.EndTimestamp())}, []uint64{1e9, 3e9})
	}
	equal(t, "one with Since ends at End", one(t, spans, "since").EndTimestamp().AsTime().After(beforeEnd), true)
}

func TestAWaitInAQueueIsNobodysParent(t *testing.T) {
	options := []bridge.MarkerOption{bridge.In(marker.Queue), bridge.In(marker.Queue.Sub("io")), bridge.Async()}
	for _, option := range options {
		var b recordertest.Backend
		rec := newRecorder(t, bridge.WithOTLP(&b))
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "batch")
		for _, ctx := range []context.Context{ctx, t.Context()} {
			queued := time.Now().Add(-time.Millisecond)
			for range 2 {
				bridge.Mark(ctx, "wait", bridge.Since(queued), option)
				bridge.Begin(ctx, "job").End()
			}
		}
		span.End()
		must(t, rec.Shutdown(t.Context()))
		want := []string{
			"batch", "batch > job", "batch > job", "batch > wait", "batch > wait", "job", "job", "wait", "wait",
		}
		equal(t, "exported", outline(b.Spans()), want)
		equal(t, "in a snapshot", outline(snapshot(t, rec)), want)
	}
}
