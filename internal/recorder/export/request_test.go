package export_test

import (
	"testing"
	"testing/synctest"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// fillSlowly makes spans of 1 kB, and lets the export keep up. No time passes.
func fillSlowly(rec *bridge.Recorder, spans int) {
	for range spans / 10 {
		spansOf(rec, "filler", 10, 1000)
		synctest.Wait()
	}
}

func TestARingThatFillsSendsFullRequestsAndTheRestWithinThePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		rec := start(t, bridge.WithOTLP(&b))
		pass(900 * time.Millisecond)
		fillSlowly(rec, 10_000)
		sent := len(b.Spans())
		if sent < 7_000 || sent/b.Requests() < 850 {
			t.Errorf("%d spans went in %d requests", sent, b.Requests())
		}
		pass(time.Second)
		equal(t, "spans after a period", len(b.Spans()), 10_000)
	})
}

func TestARequestThatDoesNotFillLeavesLongBeforeTheRingWraps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithBufferSize(1<<20))
		spansOf(rec, "first", 1, 100)
		fillSlowly(rec, 250)
		equal(t, "first spans", len(spantest.Named(b.Spans(), "first")), 1)
	})
}

func TestAKeptTraceWaitsForNoRequestToFill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithSampler(sdktrace.NeverSample()),
			bridge.WithFlightMode(bridge.FlightMode{Slow: time.Second}))
		_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "slow")
		span.End(trace.WithTimestamp(time.Now().Add(time.Minute)))
		synctest.Wait()
		equal(t, "spans", names(b.Spans()), map[string]int{"slow": 1})
	})
}
