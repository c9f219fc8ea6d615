package export_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newRecorder(t *testing.T, options ...bridge.Option) *bridge.Recorder {
	rec, err := bridge.New(append(options, bridge.WithExportInterval(time.Hour))...)
	must(t, err)
	t.Cleanup(func() { _ = rec.Shutdown(context.WithoutCancel(t.Context())) })
	return rec
}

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
		options.Unacknowledged = true
		if got := len(spantest.Named(inputtest.Read(t, dir, options), "long")); got != want {
			t.Errorf("after %d failed exports, it is recovered %d times", want, got)
		}
		must(t, rec.Shutdown(t.Context()))
	}
}

func TestABackendsWarningIsReportedAndFailsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"partialSuccess":{"errorMessage":"this port closes in May"}}`)
	}))
	defer server.Close()
	var reported error
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { reported = errors.Join(reported, err) }))

	rec := newRecorder(t, bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithEndpointURL(server.URL))))
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	span.End()
	must(t, rec.Shutdown(t.Context()))
	if c := rec.Stats().Spans; reported == nil || !strings.Contains(reported.Error(), "closes in May") ||
		c.Exported != 1 {
		t.Errorf("reported %v, and counted %+v", reported, c)
	}
}
