package export_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func service(name, version string) bridge.Option {
	return bridge.WithResource(resource.NewSchemaless(
		attribute.String("service.name", name), attribute.String("service.version", version)))
}

// killedRun returns the folder of a run of "shop" that had delivered one span, and was
// killed with a span unsent and another open.
func killedRun(t *testing.T, options ...bridge.Option) string {
	dir := t.TempDir()
	rec := newRecorder(t, append(options, bridge.WithOTLP(new(server).Client()), bridge.WithDir(dir),
		bridge.WithBufferSize(1<<20), service("shop", "1"))...)
	spansOf(rec, "delivered", 1, 100)
	must(t, rec.ForceFlush(t.Context()))
	tracer := rec.TracerProvider().Tracer("test")
	secret := trace.WithAttributes(attribute.String("password", "hunter2"))
	ctx, _ := tracer.Start(t.Context(), "open", secret)
	bridge.Mark(ctx, "waits")
	bridge.Begin(ctx, "open interval", bridge.OnTrack("other"))
	_, unsent := tracer.Start(ctx, "unsent", secret)
	unsent.End()
	return afterKill(t, dir)
}

var leftByKilledRun = map[string]int{"open": 1, "open interval": 1, "unsent": 1}

// nextRun runs a recorder in a folder for a while, and returns what it sent.
func nextRun(t *testing.T, dir string, options ...bridge.Option) []spantest.Span {
	var s server
	all := []bridge.Option{bridge.WithOTLP(s.Client()), bridge.WithDir(dir), bridge.WithBufferSize(1 << 20)}
	rec := start(t, append(append(all, service("shop", "2")), options...)...)
	pass(10 * time.Second)
	sent := s.Spans()
	must(t, rec.Shutdown(t.Context()))
	return sent
}

func TestTheNextRunSendsWhatTheLastLeftOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := killedRun(t)
		equal(t, "before", summaries(t, dir)[0].Destinations, []recording.Delivery{{
			Delivered: recording.Counts{Spans: 1}, Owed: recording.Counts{Spans: 2, Markers: 2},
		}})
		paths, _ := filepath.Glob(filepath.Join(dir, "*"))
		before, err := os.Stat(paths[0])
		must(t, err)

		pass(time.Second) // The next run's file gets a later name.
		sent := nextRun(t, dir)
		equal(t, "sent", names(sent), leftByKilledRun)
		open := spantest.Named(sent, "open")[0]
		version := spantest.Attr(open.Resource.Resource().Attributes(), "service.version")
		equal(t, "the open span", []string{open.Attr(marker.KeyUnfinished), open.Events().At(0).Name(), version},
			[]string{"true", "waits", "1"})
		equal(t, "after", summaries(t, dir)[0].Destinations, []recording.Delivery{{
			Delivered: recording.Counts{Spans: 3, Markers: 2},
		}})
		after, err := os.Stat(paths[0])
		must(t, err)
		equal(t, "the file's time", after.ModTime(), before.ModTime())
		equal(t, "sent by the run after that", len(nextRun(t, dir)), 0)
	})
}

func TestLeftoversAreNotForAnotherServiceOrWithoutRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := killedRun(t)
		equal(t, "sent by another service", len(nextRun(t, dir, service("billing", "1"))), 0)
		equal(t, "sent without recovery", len(nextRun(t, dir, bridge.WithoutRecovery())), 0)
		equal(t, "sent at last", names(nextRun(t, dir)), leftByKilledRun)
	})
}

func TestAShortRunSendsLeftoversBeforeItsShutdownReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithDir(killedRun(t)), service("shop", "2"))
		must(t, rec.Shutdown(t.Context()))
		equal(t, "sent", names(s.Spans()), leftByKilledRun)
		equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recovered: 2})
	})
}

func TestALiveRunIsLeftAloneAndWhatItsShutdownLeavesIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var down, up server
		down.Always(reply{Status: 503})
		dir := t.TempDir()
		old := start(t, bridge.WithOTLP(down.Client()), bridge.WithDir(dir))
		spansOf(old, "old", 100, 100)
		start(t, bridge.WithOTLP(up.Client()), bridge.WithDir(dir))
		start(t, bridge.WithOTLP(up.Client()), bridge.WithDir(dir))
		pass(time.Minute)
		hasOnce(t, &up, 0)
		equal(t, "Shutdown failed", old.Shutdown(t.Context()) != nil, true)
		pass(time.Minute)
		hasOnce(t, &up, 100)
	})
}

func TestAnIntervalThatShutdownSentAsUnfinishedIsNotSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		dir := t.TempDir()
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithDir(dir), service("shop", "1"))
		bridge.Begin(t.Context(), "open")
		must(t, rec.Shutdown(t.Context()))
		hasOnce(t, &s, 1)
		equal(t, "sent again", len(nextRun(t, dir)), 0)
	})
}

// A scrubber is a processor that hides passwords as spans end.
type scrubber struct{ *tracetest.SpanRecorder }

func newScrubber() scrubber { return scrubber{tracetest.NewSpanRecorder()} }

func (p scrubber) OnEnd(s sdktrace.ReadOnlySpan) {
	for i, kv := range s.Attributes() {
		if kv.Key == "password" {
			s.Attributes()[i] = kv.Key.String("scrubbed")
		}
	}
	p.SpanRecorder.OnEnd(s)
}

func passwords(spans []spantest.Span) map[string]int {
	counts := map[string]int{}
	for _, s := range spans {
		if password := s.Attr("password"); password != "" {
			counts[password]++
		}
	}
	return counts
}

func TestLeftoversGoThroughTheProcessorsOnceAndToEachDestination(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var second server
		p := newScrubber()
		dir := killedRun(t, bridge.WithSpanProcessor(newScrubber()))
		first := nextRun(t, dir, bridge.WithSpanProcessor(p), exporterFor(&second))
		equal(t, "at the first", passwords(first), map[string]int{"scrubbed": 2})
		equal(t, "at the second", passwords(second.Spans()), map[string]int{"scrubbed": 2})
		equal(t, "calls of OnStart and OnEnd", []int{len(p.Started()), len(p.Ended())}, []int{0, 2})
	})
}

func TestLeftoversWaitForAProcessorThatIsRegisteredLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		dir := killedRun(t, bridge.WithSpanProcessor(newScrubber()))
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithDir(dir), service("shop", "2"))
		pass(time.Second)
		rec.TracerProvider().RegisterSpanProcessor(newScrubber())
		pass(10 * time.Second)
		equal(t, "passwords", passwords(s.Spans()), map[string]int{"scrubbed": 2})
	})
}

func TestARunThatLacksTheProcessorsWithholdsAndANewRedactionApplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := nextRun(t, killedRun(t, bridge.WithSpanProcessor(newScrubber())))
		equal(t, "without the processor", passwords(sent), map[string]int{"REDACTED": 2})
		equal(t, "flagged", sent[0].Attr(marker.KeyWithheld), "true")

		sent = nextRun(t, killedRun(t), bridge.WithRedaction("pass*"))
		equal(t, "with redaction", passwords(sent), map[string]int{"REDACTED": 2})
	})
}

type panicker struct{ *tracetest.SpanRecorder }

func (panicker) OnEnd(sdktrace.ReadOnlySpan)    { panic("oops") }
func (panicker) Shutdown(context.Context) error { return nil }

func TestALeftoverThatAProcessorPanicsOverStaysOwed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := killedRun(t)
		sent := nextRun(t, dir, bridge.WithSpanProcessor(panicker{tracetest.NewSpanRecorder()}))
		equal(t, "passwords", passwords(sent), map[string]int{})
		equal(t, "sent later", names(nextRun(t, dir)), map[string]int{"open": 1, "unsent": 1})
	})
}

func TestProcessorsGetLeftoversRedacted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batched server
		batcher := sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(batched.Client()))
		nextRun(t, killedRun(t), bridge.WithRedaction("pass*"), bridge.WithSpanProcessor(batcher))
		equal(t, "passwords", passwords(batched.Spans()), map[string]int{"REDACTED": 2})
	})
}

func TestAProcessorDoesNotExportAgainWhatADestinationStillLacksAfterACleanExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var batched, down server
		down.Always(reply{Status: 503})
		batcher := func() bridge.Option {
			return bridge.WithSpanProcessor(sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(batched.Client())))
		}
		dir := t.TempDir()
		rec := start(t, bridge.WithOTLP(down.Client()), batcher(), bridge.WithDir(dir), service("shop", "1"))
		spansOf(rec, "span", 10, 100)
		equal(t, "Shutdown failed", rec.Shutdown(t.Context()) != nil, true)
		equal(t, "sent by the next run", len(nextRun(t, dir, batcher())), 10)
		hasOnce(t, &batched, 10)
	})
}

// A flusher is a processor that flushes its provider as each span ends.
type flusher struct {
	*tracetest.SpanRecorder
	provider *bridge.TracerProvider
}

func (p flusher) OnEnd(sdktrace.ReadOnlySpan) { _ = p.provider.ForceFlush(context.Background()) }

func TestAProcessorMayFlushOverALeftover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		dir := killedRun(t, bridge.WithSpanProcessor(newScrubber()))
		rec := start(t, bridge.WithOTLP(s.Client()), bridge.WithDir(dir), service("shop", "2"))
		rec.TracerProvider().RegisterSpanProcessor(flusher{tracetest.NewSpanRecorder(), rec.TracerProvider()})
		began := time.Now()
		must(t, rec.ForceFlush(t.Context()))
		equal(t, "sent", names(s.Spans()), leftByKilledRun)
		equal(t, "the wait", time.Since(began), 0)
	})
}

func TestALeftoverThatAnExporterFailsDoesNotStopItsShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s server
		s.Decide(func(r *recordertest.Request) reply {
			if len(spantest.Named(r.Spans, "unsent")) > 0 {
				return reply{Status: 503, Delay: time.Second}
			}
			return reply{}
		})
		rec := start(t, exporterFor(&s), bridge.WithDir(killedRun(t)), service("shop", "2"))
		synctest.Wait()
		spansOf(rec, "own", 10, 100)
		equal(t, "Shutdown failed", rec.Shutdown(t.Context()) != nil, true)
		equal(t, "sent", names(s.Spans()), map[string]int{"own": 10})
	})
}

func TestPruningTakesAFileThatMayOweLastAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := killedRun(t)
		other := []bridge.Option{service("billing", "1"), bridge.WithDirBudget(3 << 20)}
		for range 5 {
			nextRun(t, dir, other...)
		}
		equal(t, "sent at last", names(nextRun(t, dir)), leftByKilledRun)

		dir = killedRun(t)
		handled.Take()
		for range 2 {
			nextRun(t, dir, service("billing", "1"), bridge.WithDirBudget(0))
		}
		equal(t, "it was told", strings.Contains(handled.Take(), "may not have been sent"), true)
	})
}
