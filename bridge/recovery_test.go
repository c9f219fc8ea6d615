package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// recovered returns what a sidecar would send of a folder.
func recovered(t *testing.T, dir string) []spantest.Span {
	options := input.Options{Options: format.DefaultOptions()}
	options.Owed = &input.OwedOptions{Reveal: true}
	return inputtest.Read(t, dir, options)
}

func TestRecoveryLeavesOutWhatTheBackendHas(t *testing.T) {
	dir := t.TempDir()
	var refusal error
	refusing := recordertest.Backend{Before: func(context.Context) error { return refusal }}
	rec := newRecorder(t, bridge.WithDir(dir), bridge.WithExportInterval(time.Hour), bridge.WithOTLP(&refusing))
	request := func(name string) trace.Span {
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), name)
		tick.Instant(ctx, struct{}{})
		query.Begin(ctx, queryFields{}).End()
		return span
	}
	request("delivered").End()
	must(t, rec.ForceFlush(t.Context()))
	refusal = errors.New("down")
	request("refused").End()
	equal(t, "the flush failed", errors.Is(rec.ForceFlush(t.Context()), refusal), true)
	refusal = nil
	request("delivered later").End()
	must(t, rec.ForceFlush(t.Context()))
	request("unsent").End()
	request("open")

	equal(t, "spans", outline(recovered(t, dir)), []string{
		"open (unfinished) +tick", "open > query", "refused +tick", "refused > query", "unsent +tick", "unsent > query",
	})
}

// hang records under an interval that never ends, and exports a span a request.
// The backend refuses the requests whose bits are set.
func hang(t *testing.T, refused int, options ...bridge.Option) (delivered, rest []spantest.Span) {
	dir, requests := t.TempDir(), 0
	to := &recordertest.Backend{Before: func(context.Context) error {
		if requests++; refused>>(requests-1)&1 == 1 {
			return errors.New("down")
		}
		return nil
	}}
	options = append(options, bridge.WithDir(dir), bridge.WithOTLP(to),
		bridge.WithExportInterval(time.Hour), bridge.WithMaxExportBatchSize(1))
	rec := newRecorder(t, options...)
	ctx := t.Context()
	bridge.Begin(ctx, "hung")
	bridge.Mark(ctx, "waits")
	outer := bridge.Begin(ctx, "outer")
	bridge.Mark(ctx, "pair", bridge.AsStart())
	inner := bridge.Begin(ctx, "inner")
	bridge.Mark(ctx, "step")
	inner.End()
	bridge.Mark(ctx, "pair", bridge.AsEnd())
	outer.End()
	if err := rec.ForceFlush(ctx); (err != nil) != (refused != 0) {
		t.Errorf("the flush gave the error %v", err)
	}
	return to.Spans(), recovered(t, dir)
}

func TestRecoveryCompletesAHungTraceAndRepeatsNoMarker(t *testing.T) {
	for refused := range 1 << 3 {
		t.Run(fmt.Sprintf("refused %03b", refused), func(t *testing.T) {
			delivered, rest := hang(t, refused)
			all := slices.Concat(delivered, rest)
			equal(t, "spans", outline(all), []string{
				"hung (unfinished) +waits", "hung > outer", "hung > outer > pair", "hung > outer > pair > inner +step",
			})
			for _, s := range all {
				equal(t, "the trace of "+s.Name(), s.TraceID(), all[0].TraceID())
				equal(t, "a flag of the reader's", s.Attr("spanmark.delivered")+s.Attr("spanmark.owed"), "")
			}
		})
	}
}

func TestRecoverySendsAPairOfWhichTheCollectorHasOnlyOneHalf(t *testing.T) {
	const markerSpans = 7
	pairs := 0
	for nth := range markerSpans {
		delivered, rest := hang(t, 1<<nth, bridge.WithUnmappedMarkers())
		equal(t, "marker spans delivered", len(delivered), markerSpans-1)
		halves, sent := len(spantest.Named(delivered, "pair")), len(spantest.Named(rest, "pair"))
		equal(t, "halves delivered and pairs recovered", halves+sent, 2)
		pairs += sent
	}
	equal(t, "pairs recovered", pairs, 2)
}

func TestAnOpenSpanIsRecoveredWithinItsLimits(t *testing.T) {
	dir := t.TempDir()
	limits := sdktrace.SpanLimits{AttributeValueLengthLimit: -1, EventCountLimit: 1, LinkCountLimit: math.MaxInt}
	rec := newRecorder(t, bridge.WithDir(dir), bridge.WithRawSpanLimits(limits))
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "open")
	span.SetAttributes(attribute.String("user", "ann"))
	span.AddEvent("first")
	span.AddEvent("second")
	span.AddLink(trace.Link{SpanContext: unsampledRemote})

	spans := recovered(t, dir)
	equal(t, "spans", outline(spans), []string{"open (unfinished) +second"})
	s := one(t, spans, "open")
	equal(t, "the attribute", s.Attr("user"), "")
	counts := []uint32{s.DroppedAttributesCount(), s.DroppedEventsCount(), uint32(s.Links().Len())}
	equal(t, "dropped attributes, dropped events and links", counts, []uint32{1, 1, 1})
}
