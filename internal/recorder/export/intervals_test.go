package export_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// A keeper keeps its spans past Shutdown.
type keeper struct{ *tracetest.InMemoryExporter }

func (keeper) Shutdown(context.Context) error { return nil }

// outlast ends an interval after the mapper has stopped waiting for it.
func outlast(t *testing.T, exhaust func(*bridge.Recorder)) {
	exporter := keeper{tracetest.NewInMemoryExporter()}
	rec := newRecorder(t, bridge.WithSpanExporter(exporter))
	long := bridge.Begin(t.Context(), "long")
	must(t, rec.ForceFlush(t.Context()))
	exhaust(rec)
	long.End()
	must(t, rec.Shutdown(t.Context()))

	var unfinished []bool
	for _, s := range exporter.GetSpans() {
		if attrs := attribute.NewSet(s.Attributes...); s.Name == "long" {
			unfinished = append(unfinished, attrs.HasValue(marker.KeyUnfinished))
		}
	}
	if c := rec.Stats().Markers; len(unfinished) != 1 || !unfinished[0] || c.Exported != c.Recorded {
		t.Errorf("its spans are unfinished: %v, want one that is; counted %+v", unfinished, c)
	}
}

func TestAnIntervalOfOverADayIsExportedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outlast(t, func(*bridge.Recorder) { time.Sleep(26 * time.Hour) })
	})
}

type note struct {
	Text string `marker:"text"`
}

var large = bridge.Define[note]("large", marker.Other)

// fillMapper records more events than the mapper holds, and returns the flushes' errors.
func fillMapper(ctx context.Context, rec *bridge.Recorder) (err error) {
	text := strings.Repeat("x", 1<<20)
	for range 40 {
		large.Instant(ctx, note{text})
		err = errors.Join(err, rec.ForceFlush(ctx))
	}
	return err
}

func TestAnIntervalThatFillsTheMapperIsExportedOnce(t *testing.T) {
	outlast(t, func(rec *bridge.Recorder) { must(t, fillMapper(t.Context(), rec)) })
}

// A refuser fails the requests that hold the interval "long".
type refuser struct{ *tracetest.NoopExporter }

func (refuser) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	if slices.ContainsFunc(spans, func(s sdktrace.ReadOnlySpan) bool { return s.Name() == "long" }) {
		return errors.New("down")
	}
	return nil
}

func TestAnIntervalThatLeftEarlyIsRecoveredOnlyIfItsExportFailed(t *testing.T) {
	for want, exporter := range []sdktrace.SpanExporter{tracetest.NewNoopExporter(), refuser{}} {
		dir := t.TempDir()
		rec := newRecorder(t, bridge.WithDir(dir), bridge.WithSpanExporter(exporter))
		long := bridge.Begin(t.Context(), "long")
		_ = fillMapper(t.Context(), rec) // The refuser fails one flush.
		long.End()
		must(t, rec.ForceFlush(t.Context()))

		options := input.Options{Options: format.DefaultOptions()}
		options.Owed = new(input.OwedOptions)
		if got := len(spantest.Named(inputtest.Read(t, dir, options), "long")); got != want {
			t.Errorf("after %d failed exports, it is recovered %d times", want, got)
		}
		must(t, rec.Shutdown(t.Context()))
	}
}

func TestAnIntervalThatTheFileHadNoRoomToShowIsRecovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const intervals = 3000
		dir := t.TempDir()
		rec := start(t, bridge.WithDir(dir), bridge.WithBufferSize(1<<20))
		ctx, _ := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
		for range intervals {
			defer bridge.Begin(ctx, "open").End()
		}
		pass(time.Second)
		equal(t, "some are hidden", rec.Stats().Hidden > 0, true)
		equal(t, "intervals", names(inputtest.Spans(t, afterKill(t, dir)))["open"], intervals)
	})
}

func TestARefusedIntervalWhoseEndWasOverwrittenIsCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Status: 503})
		dir, client := t.TempDir(), otlphttp.NewClient(otlptracehttp.WithHTTPClient(&http.Client{Transport: &s}))
		rec := start(t, bridge.WithOTLP(client), bridge.WithDir(dir), bridge.WithBufferSize(128<<10))
		interval := bridge.Begin(t.Context(), "step")
		load(rec, 1000, 5*time.Second) // The export finds the interval, and then waits for the server.
		interval.End()
		load(rec, 1000, 5*time.Second)
		s.Always(reply{Status: 400})
		pass(time.Minute)
		must(t, rec.Shutdown(t.Context()))
		isSent := func(r recordertest.Request) bool { return len(spantest.Named(r.Spans, "step")) > 0 }
		equal(t, "it was sent", slices.ContainsFunc(s.Requests(), isSent), true)
		d := summaries(t, dir)[0].Destinations[0]
		equal(t, "markers overwritten and failed", []uint64{d.Overwritten.Markers, d.Failed.Markers}, []uint64{1, 0})
	})
}
