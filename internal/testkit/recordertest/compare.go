package recordertest

import (
	"context"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// SameAsSDK runs a program once with the SDK and once with a recorder. Both must export the same, and wantSpans spans.
func SameAsSDK(t *testing.T, wantSpans int, run func(trace.TracerProvider)) {
	t.Helper()
	var want, got Backend
	sdk := sdktrace.NewTracerProvider(
		sdktrace.WithBatcher(otlptrace.NewUnstarted(&want)),
		sdktrace.WithIDGenerator(new(CountingIDs)))
	run(sdk)
	must(t, sdk.Shutdown(t.Context()))

	rec, err := bridge.New(bridge.WithOTLP(&got), bridge.WithIDGenerator(new(CountingIDs)))
	must(t, err)
	run(rec.TracerProvider())
	must(t, rec.Shutdown(t.Context()))

	if n := len(got.Spans()); n != wantSpans {
		t.Errorf("got %d spans, want %d", n, wantSpans)
	}
	ports := []string{"server.port", "network.peer.port", "client.port", "url.full"}
	if diff := cmp.Diff(want.Canonical(t, ports...), got.Canonical(t, ports...)); diff != "" {
		t.Errorf("OTLP (-want +got):\n%s", diff)
	}
}

// CountingIDs is an id generator that gives the same ids in every run.
type CountingIDs struct{ n atomic.Uint64 }

// NewIDs returns the next trace id, with bits that are scattered for a ratio sampler, and the next span id.
func (g *CountingIDs) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	binary.BigEndian.PutUint64(id[8:], g.n.Add(1)*0x9e3779b97f4a7c15)
	return id, g.NewSpanID(ctx, id)
}

// NewSpanID returns the next span id.
func (g *CountingIDs) NewSpanID(context.Context, trace.TraceID) (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], g.n.Add(1))
	return id
}

// Canonical returns the backend's spans in a form that is equal for two runs of one program. It blanks the times of
// the last hour, stack traces, and the attributes with the given keys.
func (b *Backend) Canonical(t *testing.T, varyingKeys ...string) []string {
	t.Helper()
	td := b.Traces()
	for _, s := range spantest.Spans(td) {
		s.SetStartTimestamp(blankRecent(s.StartTimestamp()))
		s.SetEndTimestamp(blankRecent(s.EndTimestamp()))
		blankAttributes(s.Attributes(), varyingKeys)
		for _, e := range s.Events().All() {
			e.SetTimestamp(blankRecent(e.Timestamp()))
			blankAttributes(e.Attributes(), varyingKeys)
		}
	}
	return tracegen.Canonical(t, td)
}

func blankRecent(t pcommon.Timestamp) pcommon.Timestamp {
	if time.Since(t.AsTime()).Abs() < time.Hour {
		return 1
	}
	return t
}

func blankAttributes(attributes pcommon.Map, keys []string) {
	for key, value := range attributes.All() {
		if key == "exception.stacktrace" || slices.Contains(keys, key) {
			value.SetStr("scrubbed")
		}
	}
}
