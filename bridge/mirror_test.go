package bridge_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func init() { children["sdk"] = sdkChild }

func sdkWith(rec *bridge.Recorder, options ...sdktrace.TracerProviderOption) *sdktrace.TracerProvider {
	return sdktrace.NewTracerProvider(append(options, sdktrace.WithSpanProcessor(rec.SpanProcessor()))...)
}

var withSecret = trace.WithAttributes(attribute.String("password", "hunter2"))

// described returns what a span says, in a form to compare.
func described(s spantest.Span) []any {
	all := []any{
		s.TraceID(), s.SpanID(), s.ParentSpanID(), s.TraceState().AsRaw(), s.Flags(), s.Name(), s.Kind(),
		s.StartTimestamp(), s.EndTimestamp(), s.Attributes().AsRaw(), s.DroppedAttributesCount(),
		s.Status().Code(), s.Status().Message(), s.Scope.Scope().Name(), s.Scope.Scope().Version(), s.Service(),
	}
	for _, event := range s.Events().All() {
		all = append(all, event.Name(), event.Timestamp(), event.Attributes().AsRaw())
	}
	for _, link := range s.Links().All() {
		all = append(all, link.SpanID(), link.Attributes().AsRaw())
	}
	return all
}

func TestAMirroredSpanIsWhatTheSDKExports(t *testing.T) {
	rec, backend := newRecorder(t), new(recordertest.Backend)
	exporter, err := otlptrace.New(t.Context(), backend)
	must(t, err)
	limits := sdktrace.NewSpanLimits()
	limits.AttributeCountLimit = 2
	sdk := sdkWith(rec, sdktrace.WithSyncer(exporter), sdktrace.WithRawSpanLimits(limits))
	state, err := trace.ParseTraceState("vendor=1")
	must(t, err)
	remote := unsampledRemote.WithTraceFlags(trace.FlagsSampled).WithTraceState(state)

	_, span := sdk.Tracer("shop", trace.WithInstrumentationVersion("v1")).Start(
		trace.ContextWithSpanContext(t.Context(), remote), "first name", withSecret,
		trace.WithSpanKind(trace.SpanKindServer), trace.WithLinks(trace.Link{SpanContext: unsampledRemote}))
	span.SetName("request")
	span.SetAttributes(attribute.Int("password", 1), attribute.Bool("late", true), attribute.Int("too many", 3))
	span.RecordError(io.EOF)
	span.SetStatus(codes.Error, "broken")
	open := one(t, snapshot(t, rec), "request")
	equal(t, "while open", []string{open.Attr("late"), open.Attr(marker.KeyUnfinished)}, []string{"true", "true"})
	span.End()

	equal(t, "ended", described(one(t, snapshot(t, rec), "request")), described(one(t, backend.Spans(), "request")))
	equal(t, "counts", rec.Stats(), bridge.Stats{})
	equal(t, "errors", handled.Take(), "")
}

// recordOnly has spans recorded, and not sampled.
type recordOnly struct{ sdktrace.Sampler }

func (recordOnly) ShouldSample(sdktrace.SamplingParameters) sdktrace.SamplingResult {
	return sdktrace.SamplingResult{Decision: sdktrace.RecordOnly}
}

func TestTheRecorderSendsMarkersButNoSpanThatTheSDKEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, dir := new(recordertest.Backend), t.TempDir()
		rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithDir(dir), bridge.WithFlightMode(bridge.FlightMode{}))
		for _, sampler := range []sdktrace.Sampler{sdktrace.AlwaysSample(), recordOnly{}} {
			ctx, span := sdkWith(rec, sdktrace.WithSampler(sampler)).Tracer("test").Start(t.Context(), "request")
			query.Begin(ctx, queryFields{}).End()
			time.Sleep(time.Second)
			tick.Instant(ctx, struct{}{})
			time.Sleep(time.Minute)
			span.End()
			equal(t, "kept", rec.Keep(ctx), true)
		}
		time.Sleep(time.Minute)

		equal(t, "sent", outline(backend.Spans()), []string{" +tick", " +tick", "query", "query"})
		equal(t, "owed", outline(recovered(t, dir)), nil)
		equal(t, "snapshot", outline(snapshot(t, rec)),
			[]string{"request +tick", "request +tick", "request > query", "request > query"})
	})
}

func TestTheHangOfAMirroredSpanHasItsStackAndNoneOfItsValues(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend, dir := new(recordertest.Backend), t.TempDir()
		rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithSnapshotOnHang(time.Minute, dir))
		state, err := trace.ParseTraceState("vendor=secret")
		must(t, err)
		remote := unsampledRemote.WithTraceFlags(trace.FlagsSampled).WithTraceState(state)
		go func() {
			ctx := trace.ContextWithSpanContext(t.Context(), remote)
			_, span := sdkWith(rec).Tracer("test").Start(ctx, "query", withSecret)
			defer span.End()
			helpUntil(ctx)
		}()
		time.Sleep(10 * time.Minute)

		hang, hung := one(t, backend.Spans(), "hang"), one(t, inputtest.Spans(t, dir), "query")
		equal(t, "its parent", hang.ParentSpanID(), hung.SpanID())
		values := []string{hang.Attr(marker.KeyHungName), hang.Attr("password"), hang.TraceState().AsRaw()}
		equal(t, "its values", values, []string{"query", "", ""})
		equal(t, "it has the stack", strings.Contains(hang.Attr(marker.KeyStack), "helpUntil"), true)
		equal(t, "the value in the snapshot", hung.Attr("password"), "hunter2")
	})
}

func sdkChild() {
	rec, err := bridge.New(bridge.WithDir(os.Args[1]), bridge.WithBufferSize(256<<10))
	if err != nil {
		panic(err)
	}
	tracer := sdkWith(rec).Tracer("child")
	ctx, _ := tracer.Start(context.Background(), "request", withSecret)
	_, step := tracer.Start(ctx, "step")
	step.End()
	newLogger(nil).DebugContext(ctx, "about to hang", "lock", "stock")
	fmt.Print("!")
	time.Sleep(time.Minute)
}

func killedSDKChild(t *testing.T) (dir string) {
	dir = t.TempDir()
	cmd := recordertest.ChildCommand("sdk", dir)
	ready, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	_, err = io.ReadFull(ready, make([]byte, 1))
	must(t, errors.Join(err, cmd.Process.Kill()))
	_ = cmd.Wait() // It reports the kill.
	return dir
}

func wantOnlyTheOpenSpanWithheld(t *testing.T, sent []spantest.Span) {
	t.Helper()
	equal(t, "sent", outline(sent), []string{"request (unfinished) +log"})
	request := one(t, sent, "request")
	equal(t, "its attributes", request.Attributes().AsRaw(),
		map[string]any{"password": "REDACTED", marker.KeyUnfinished: true, marker.KeyWithheld: true})
	equal(t, "their number", request.Attributes().Len(), 3)
}

func TestAfterAKillOnlyWhatTheSDKNeverEndedIsSentAndWithoutValues(t *testing.T) {
	t.Run("a reader and a sidecar", func(t *testing.T) {
		dir := killedSDKChild(t)
		spans := inputtest.Spans(t, dir)
		equal(t, "read", outline(spans), []string{"request (unfinished) +log", "request > step"})
		equal(t, "the value", one(t, spans, "request").Attr("password"), "hunter2")
		sidecar := input.Options{Options: format.DefaultOptions()}
		sidecar.Owed = new(input.OwedOptions)
		wantOnlyTheOpenSpanWithheld(t, inputtest.Read(t, dir, sidecar))
	})
	for _, mirrorsToo := range []bool{true, false} {
		t.Run(fmt.Sprint("a next run that mirrors: ", mirrorsToo), func(t *testing.T) {
			backend := new(recordertest.Backend)
			rec := newRecorder(t, bridge.WithDir(killedSDKChild(t)), bridge.WithOTLP(backend))
			if mirrorsToo {
				sdkWith(rec)
			}
			must(t, rec.ForceFlush(t.Context()))
			wantOnlyTheOpenSpanWithheld(t, backend.Spans())
		})
	}
}

func TestAMappedFileFollowsAnOpenMirroredSpan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		rec := newRecorder(t, bridge.WithDir(dir), bridge.WithRedaction("password"))
		fileHas := func(text string) bool {
			file, err := os.ReadFile(onlyFile(t, dir))
			must(t, err)
			return bytes.Contains(file, []byte(text))
		}
		_, span := sdkWith(rec).Tracer("test").Start(t.Context(), "request", withSecret)
		span.AddEvent("login", withSecret)
		for _, state := range []string{"first state", "next state"} {
			span.SetAttributes(attribute.String("state", state))
			time.Sleep(time.Minute)
			equal(t, "state", one(t, inputtest.Spans(t, dir), "request").Attr("state"), state)
			time.Sleep(time.Second)
		}
		span.SetAttributes(attribute.String("state", "last state"))
		span.End()
		found := []bool{fileHas("hunter2"), fileHas("first state"), fileHas("next state"), fileHas("last state")}
		equal(t, "in the file", found, []bool{false, false, false, true})
	})
}

func TestSpansThatTheSDKNeverEndsTakeBoundedMemory(t *testing.T) {
	rec := newRecorder(t)
	tracer := sdkWith(rec).Tracer("test")
	leak := func(n int) int64 {
		for range n {
			tracer.Start(t.Context(), "leaked")
		}
		return liveHeap()
	}
	tracer.Start(t.Context(), "oldest")
	leak(5000)
	_, pushedOut := tracer.Start(t.Context(), "pushed out")
	before := leak(10_000)
	if grown := leak(50_000) - before; grown > 2<<20 {
		t.Errorf("50,000 more spans took %d bytes", grown)
	}
	tracer.Start(t.Context(), "newest")
	pushedOut.End()

	spans := snapshot(t, rec)
	one(t, spans, "oldest")
	one(t, spans, "newest")
	equal(t, "unfinished", one(t, spans, "pushed out").Attr(marker.KeyUnfinished), "")
}

func TestSnapshotsRunBesideSpansOfTheSDK(t *testing.T) {
	rec := newRecorder(t, bridge.WithDir(t.TempDir()))
	tracer := sdkWith(rec).Tracer("test")
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for n := range 200 {
				_, span := tracer.Start(t.Context(), "work", trace.WithAttributes(attribute.Int("n", -1)))
				runtime.Gosched()
				span.SetAttributes(attribute.Int("n", n))
				span.End()
			}
		})
	}
	for range 20 {
		must(t, rec.Snapshot(io.Discard))
	}
	workers.Wait()
	sum := 0
	for _, s := range snapshot(t, rec) {
		n, _ := strconv.Atoi(s.Attr("n"))
		sum += n
	}
	equal(t, "the sum of the last values", sum, 4*199*200/2)
}

func TestTheSDKFlushesAndShutsDownTheRecorder(t *testing.T) {
	backend := new(recordertest.Backend)
	rec := newRecorder(t, bridge.WithOTLP(backend), bridge.WithExportInterval(time.Hour))
	sdk := sdkWith(rec)
	bridge.Begin(t.Context(), "flushed").End()
	must(t, sdk.ForceFlush(t.Context()))
	equal(t, "after the flush", outline(backend.Spans()), []string{"flushed"})
	bridge.Begin(t.Context(), "last").End()
	must(t, sdk.Shutdown(t.Context()))
	equal(t, "after the shutdown", outline(backend.Spans()), []string{"flushed", "last"})
	equal(t, "the recorder is still the default", bridge.Default() == rec, false)
}

func TestAnotherServiceOnTheSDKIsReportedOnce(t *testing.T) {
	rec := newRecorder(t)
	shop := resource.NewSchemaless(attribute.String("service.name", "shop"))
	tracer := sdkWith(rec, sdktrace.WithResource(shop)).Tracer("test")
	tracer.Start(t.Context(), "first")
	tracer.Start(t.Context(), "second")
	equal(t, "reports", strings.Count(handled.Take(), "service.name=shop"), 1)

	rec = newRecorder(t, bridge.WithResource(shop))
	sdkWith(rec, sdktrace.WithResource(shop)).Tracer("test").Start(t.Context(), "first")
	equal(t, "reports with one resource", handled.Take(), "")
}

func TestTheProcessorDoesNothingOnItsOwnRecordersProvider(t *testing.T) {
	rec := newRecorder(t)
	rec.TracerProvider().RegisterSpanProcessor(rec.SpanProcessor())
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "once")
	span.End()
	must(t, rec.ForceFlush(t.Context()))
	equal(t, "spans", outline(snapshot(t, rec)), []string{"once"})
}
