package export_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// exporterFor returns the official exporter, without retries of its own.
func exporterFor(s *server) bridge.Option {
	once := otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false})
	return bridge.WithSpanExporter(otlptrace.NewUnstarted(otlptracehttp.NewClient(s.Option(), once)))
}

func TestAnOutageLosesNothingWhileTheRingHasRoom(t *testing.T) {
	for name, c := range map[string]struct {
		down     reply
		official bool
		option   bridge.Option
	}{
		"503":                   {down: reply{Status: 503}},
		"503, blocking":         {down: reply{Status: 503}, option: bridge.WithBlocking()},
		"503, official client":  {down: reply{Status: 503}, official: true},
		"no connection":         {down: reply{Status: recordertest.Unreachable}},
		"no answer, then a 504": {down: reply{Status: 504, Delay: time.Hour}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s server
				s.Always(c.down)
				client := s.Client()
				if c.official {
					client = otlptracehttp.NewClient(s.Option())
				}
				rec := start(t, bridge.WithOTLP(client), c.option)
				load(rec, 1000, 35*time.Second)
				equal(t, "waiting", rec.Stats().Spans.Waiting(), 35_000)
				if n := len(s.Requests()); n > 40 {
					t.Errorf("%d requests in the outage", n)
				}
				s.Always(reply{})
				pass(time.Minute)
				hasOnce(t, &s, 35_000)
				equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 35_000, Exported: 35_000})
			})
		})
	}
}

func TestBlockingLosesNothingInAnOutageThatFillsTheRing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Status: 503})
		time.AfterFunc(10*time.Minute, func() { s.Always(reply{}) })
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithBlocking(), bridge.WithBufferSize(256<<10))
		began := time.Now()
		spansOf(rec, "load", 10_000, 2000)
		equal(t, "the program waited", time.Since(began) >= 10*time.Minute, true)
		must(t, rec.Shutdown(t.Context()))
		hasOnce(t, &s, 10_000)
	})
}

func TestADeadDestinationDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dead, healthy server
		dead.Always(reply{Status: 503, Delay: time.Hour})
		metrics := sdkmetric.NewManualReader()
		rec := start(t, bridge.WithOTLP(dead.Client()), bridge.WithOTLP(healthy.Client()), bridge.WithBufferSize(2<<20),
			bridge.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))))
		load(rec, 2000, 15*time.Second)
		pass(time.Second)
		hasOnce(t, &healthy, 30_000)
		stats := rec.DestinationStats()
		equal(t, "the healthy one", stats[1].Spans, bridge.Counts{Recorded: 30_000, Exported: 30_000})
		equal(t, "overall", rec.Stats(), stats[0])

		var collected metricdata.ResourceMetrics
		must(t, metrics.Collect(t.Context(), &collected))
		sums := map[string]int64{}
		for _, m := range collected.ScopeMetrics[0].Metrics {
			for _, p := range m.Data.(metricdata.Sum[int64]).DataPoints {
				if destination, ok := p.Attributes.Value("destination"); ok {
					sums[m.Name+" "+destination.String()] += p.Value
				}
			}
		}
		equal(t, "metrics", sums, map[string]int64{
			"spanmark.destination.exported 0": 0, "spanmark.destination.lost 0": int64(stats[0].Spans.Overwritten),
			"spanmark.destination.exported 1": 30_000, "spanmark.destination.lost 1": 0,
		})
		equal(t, "the dead one has lost some", stats[0].Spans.Overwritten > 0, true)
	})
}

func TestABackendsPauseHoldsForEveryRequestAndForAFlush(t *testing.T) {
	for name, destination := range map[string]func(*server) bridge.Option{
		"client":   func(s *server) bridge.Option { return bridge.WithOTLP(s.Client()) },
		"exporter": exporterFor,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var s server
				s.Always(reply{Status: 429, RetryAfter: time.Minute})
				rec := start(t, destination(&s))
				load(rec, 100, 5*time.Second)
				s.Always(reply{})
				if err := rec.ForceFlush(t.Context()); err == nil || !strings.Contains(err.Error(), "pause") {
					t.Errorf("the flush gave %v", err)
				}
				pass(time.Minute)
				requests := s.Requests()
				equal(t, "the pause", requests[1].At.Sub(requests[0].At), time.Minute)
				if name == "client" {
					hasOnce(t, &s, 500)
				} else {
					hasOnce(t, &s, 500-len(requests[0].Spans))
				}
			})
		})
	}
}

func TestARequestHasAtMost900000BytesUnlessOneSpanIsLarger(t *testing.T) {
	var s server
	large := resource.NewSchemaless(attribute.String("large", strings.Repeat("r", 200_000)))
	rec := newRecorder(t, bridge.WithOTLP(s.Client()), bridge.WithResource(large), bridge.WithBufferSize(128<<20))
	spansOf(rec, "small", 8000, 600)
	spansOf(rec, "huge", 1, 2<<20)
	spansOf(rec, "small", 10, 600)
	must(t, rec.Shutdown(t.Context()))
	hasOnce(t, &s, 8011)
	for _, r := range s.Requests() {
		if r.Bytes > 900_000 && len(r.Spans) > 1 {
			t.Errorf("a request has %d bytes, and %d spans", r.Bytes, len(r.Spans))
		}
	}
}

func TestARequestThatIsTooLargeIsSplit(t *testing.T) {
	var s server
	s.Decide(func(r *recordertest.Request) reply {
		if r.Bytes > 50_000 {
			return reply{Status: http.StatusRequestEntityTooLarge}
		}
		return reply{}
	})
	rec := newRecorder(t, bridge.WithOTLP(s.Client()))
	spansOf(rec, "small", 5000, 600)
	spansOf(rec, "too large", 1, 60_000)
	if err := rec.Shutdown(t.Context()); err == nil || !strings.Contains(err.Error(), "413") {
		t.Errorf("Shutdown returned %v", err)
	}
	hasOnce(t, &s, 5000)
	equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 5001, Exported: 5000, Failed: 1})
	if n := len(s.Requests()); n > 200 {
		t.Errorf("it took %d requests, so the limit was not learned", n)
	}
}

func TestOneBadSpanBlocksNoOther(t *testing.T) {
	for status, c := range map[int]struct{ lostWithIt, failed int }{400: {100, 101}, 503: {0, 0}} {
		synctest.Test(t, func(t *testing.T) {
			var s server
			s.Decide(func(r *recordertest.Request) reply {
				if len(spantest.Named(r.Spans, "bad")) > 0 {
					return reply{Status: status}
				}
				return reply{}
			})
			rec := start(t, bridge.WithOTLP(s.Client()))
			pass(50 * time.Millisecond)
			spansOf(rec, "bad", 1, 100)
			load(rec, 100, time.Minute)
			pass(time.Second)
			hasOnce(t, &s, 6000-c.lostWithIt)
			equal(t, "failed", int(rec.Stats().Spans.Failed), c.failed)
		})
	}
}

func TestManyBadRequestsDoNotStopTheGoodOnesAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Decide(func(r *recordertest.Request) reply {
			if r.Spans[0].Name() == "bad" {
				return reply{Status: 503}
			}
			return reply{}
		})
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithMaxExportBatchSize(1))
		spansOf(rec, "bad", 20, 100)
		spansOf(rec, "good", 20, 100)
		pass(10 * time.Minute)
		equal(t, "stored", names(s.Spans()), map[string]int{"good": 20})
	})
}

func TestAFarBackendTakes50000SpansASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Delay: 100 * time.Millisecond})
		rec := start(t, bridge.WithOTLP(s.Client()))
		for range 200 {
			spansOf(rec, "load", 550, 600)
			pass(10 * time.Millisecond)
		}
		if c := rec.Stats().Spans; c.Lost() > 0 || c.Waiting() > 12_000 {
			t.Errorf("after 2 s at 55,000 a second: %+v", c)
		}
	})
}

func TestAFailingExporterIsOnlyProbedAndGetsNoSpanTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Status: 503})
		rec := start(t, exporterFor(&s))
		load(rec, 1000, 35*time.Second)
		probes := s.Requests()[1:]
		s.Always(reply{})
		pass(time.Minute)

		given := 0
		for _, r := range s.Requests() {
			given += len(r.Spans)
		}
		failed := 512 + len(probes)
		equal(t, "spans given to the exporter", given, 35_000)
		hasOnce(t, &s, 35_000-failed)
		equal(t, "failed", int(rec.Stats().Spans.Failed), failed)
		if len(probes) > 20 {
			t.Errorf("%d probes", len(probes))
		}
	})
}

// A stuckExporter ignores its context.
type stuckExporter struct{ sdktrace.SpanExporter }

func (stuckExporter) ExportSpans(context.Context, []sdktrace.ReadOnlySpan) error {
	time.Sleep(time.Hour)
	return nil
}

func (stuckExporter) Shutdown(context.Context) error { return nil }

func TestShutdownEndsInTimeWithFinalCounts(t *testing.T) {
	dead := func(r reply) *server {
		s := new(server)
		s.Always(r)
		return s
	}
	for name, c := range map[string]struct {
		destination      func() bridge.Option
		deadline, within time.Duration
	}{
		"a client": {
			func() bridge.Option { return bridge.WithOTLP(dead(reply{Status: 503}).Client()) }, 0, 16 * time.Second,
		},
		"a client that hangs": {
			func() bridge.Option { return bridge.WithOTLP(dead(reply{Delay: time.Hour}).Client()) },
			0, 29 * time.Second,
		},
		"a long pause": {
			func() bridge.Option {
				return bridge.WithOTLP(dead(reply{Status: 429, RetryAfter: time.Hour}).Client())
			}, 0, 0,
		},
		"an exporter": {func() bridge.Option { return exporterFor(dead(reply{Status: 503})) }, 0, 0},
		"an exporter that is stuck": {
			func() bridge.Option { return bridge.WithSpanExporter(stuckExporter{}) }, 0, 29 * time.Second,
		},
		"a deadline": {
			func() bridge.Option { return bridge.WithSpanExporter(stuckExporter{}) }, time.Second, time.Second,
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				rec := newRecorder(t, c.destination(), bridge.WithDir(dir))
				spansOf(rec, "load", 5000, 100)
				ctx := context.Background()
				if c.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.deadline)
					defer cancel()
				}
				handled.Take()
				began := time.Now()
				err := rec.Shutdown(ctx)
				took, final, told := time.Since(began), rec.Stats(), handled.Take()
				isCounted := final.Spans.Lost() == 5000 && strings.Contains(told, "lost 5000 spans")
				if err == nil || took > c.within || !isCounted {
					t.Errorf("after %v: %+v, %v; told %q", took, final.Spans, err, told)
				}
				pass(2 * time.Hour)
				equal(t, "the counts, later", rec.Stats(), final)
				equal(t, "owed", summaries(t, dir)[0].Destinations[0].Owed.Spans, 5000)
			})
		})
	}
}

func TestShutdownOutlastsAShortOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Status: recordertest.Unreachable})
		rec := start(t, bridge.WithOTLP(s.Client()))
		load(rec, 100, time.Minute)
		time.AfterFunc(5*time.Second, func() { s.Always(reply{}) })
		must(t, rec.Shutdown(t.Context()))
		hasOnce(t, &s, 6000)
	})
}

func TestInAnOutageUnsampledSpansPushOutNoSampledOrKeptOne(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Status: 503})
		dir := t.TempDir()
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithFlightMode(bridge.FlightMode{}),
			bridge.WithBufferSize(1<<20), bridge.WithDir(dir))
		tracer := rec.TracerProvider().Tracer("test")
		for second := range 60 {
			spansOf(rec, "sampled", 20, 300)
			for i := range 2000 {
				ctx, span := tracer.Start(unsampled(t.Context(), second, i), "unsampled")
				if i == 0 {
					bridge.Begin(ctx, "step").End()
					span.SetStatus(codes.Error, "")
				}
				span.End()
			}
			pass(time.Second)
		}
		want := map[string]int{"sampled": 1200, "unsampled": 60, "step": 60}

		var next server
		must(t, start(t, bridge.WithOTLP(next.Client()), bridge.WithDir(afterKill(t, dir))).Shutdown(t.Context()))
		equal(t, "sent by the next run", names(next.Spans()), want)

		s.Always(reply{})
		must(t, rec.Shutdown(t.Context()))
		equal(t, "sent by this run", names(s.Spans()), want)
		equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 1260, Exported: 1260})
	})
}

// unsampled returns a context with a remote parent that was not sampled.
func unsampled(ctx context.Context, a, b int) context.Context {
	return trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1, byte(a), byte(b), byte(b >> 8)}, SpanID: trace.SpanID{1},
	}))
}

func TestBlockingWithFlightModeLosesNoKeptSpan(t *testing.T) {
	var first, second server
	rec := start(t, bridge.WithOTLP(first.Client()), bridge.WithOTLP(second.Client()), bridge.WithBlocking(),
		bridge.WithFlightMode(bridge.FlightMode{}), bridge.WithBufferSize(128<<10))
	tracer := rec.TracerProvider().Tracer("test")
	ctx, root := tracer.Start(unsampled(t.Context(), 0, 0), "root")
	equal(t, "kept", rec.Keep(ctx), true)
	for range 5000 {
		_, child := tracer.Start(ctx, "kept")
		child.End()
		spansOf(rec, "sampled", 1, 100)
	}
	root.End()
	must(t, rec.Shutdown(t.Context()))
	hasOnce(t, &first, 10_001)
	hasOnce(t, &second, 10_001)
}

func TestAFlushGivesUpOnADeadBackendAndTheExportGoesOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Always(reply{Status: recordertest.Unreachable})
		rec := start(t, bridge.WithOTLP(s.Client()))
		spansOf(rec, "load", 10, 100)
		err := rec.ForceFlush(t.Context())
		if err == nil || errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), "refused") {
			t.Errorf("the flush gave %v", err)
		}
		s.Always(reply{})
		pass(10 * time.Second)
		hasOnce(t, &s, 10)
	})
}

func TestABackendsWarningIsReportedAndFailsNothing(t *testing.T) {
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"partialSuccess":{"errorMessage":"this port closes in May"}}`)
	}))
	defer backend.Close()
	rec := newRecorder(t, bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithEndpointURL(backend.URL))))
	spansOf(rec, "request", 1, 100)
	must(t, rec.Shutdown(t.Context()))
	equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 1, Exported: 1})
	for deadline := time.Now().Add(time.Minute); !strings.Contains(handled.Take(), "closes in May"); {
		if time.Sleep(time.Millisecond); time.Now().After(deadline) {
			t.Fatal("the warning was not reported")
		}
	}
}

func TestShutdownFindsTheGoodSpansBesideABadOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Decide(func(r *recordertest.Request) reply {
			if len(spantest.Named(r.Spans, "bad")) > 0 {
				return reply{Status: 503}
			}
			return reply{}
		})
		rec := newRecorder(t, bridge.WithOTLP(s.Client()))
		spansOf(rec, "bad", 1, 100)
		spansOf(rec, "good", 99, 100)
		equal(t, "the flush failed", rec.ForceFlush(t.Context()) != nil, true)
		hasOnce(t, &s, 99)
		began := time.Now()
		equal(t, "Shutdown failed", rec.Shutdown(t.Context()) != nil, true)
		equal(t, "its wait for the bad span", time.Since(began), 0)
	})
}

// A stuckProcessor takes all the time that its Shutdown has.
type stuckProcessor struct{ *tracetest.SpanRecorder }

func (stuckProcessor) Shutdown(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestAStuckProcessorDoesNotCostADestinationItsLastPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		stuck := stuckProcessor{tracetest.NewSpanRecorder()}
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithSpanProcessor(stuck))
		bridge.Begin(t.Context(), "open")
		equal(t, "Shutdown failed", rec.Shutdown(t.Context()) != nil, true)
		hasOnce(t, &s, 1)
	})
}
