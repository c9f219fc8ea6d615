package recording_test

import (
	"bytes"
	"fmt"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// The recording has the decision to keep a trace, and an interval with attributes and a link of its own.
func TestAWaitReadsBackInEveryVersionThatHasIt(t *testing.T) {
	rec := recordingtest.NewRecorder(t, bridge.WithOTLP(new(recordertest.Backend)),
		bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))),
		bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(bridge.FlightMode{}))
	ctx, request := rec.TracerProvider().Tracer("library").Start(t.Context(), "request")
	rec.Keep(ctx)
	snapshothook.Of(rec.TracerProvider()).Host.Write(snapshothook.Marker{Reason: keep.Call, Marker: &marker.Marker{
		Name: "waiting", Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
		Phase: marker.Interval, Start: 1000, End: 2000, Stack: "main.f",
		Trace: request.SpanContext().TraceID(), Parent: request.SpanContext().SpanID(),
		Fields: []attribute.KeyValue{attribute.String(marker.KeyWait, "lock")},
		Links:  []marker.Link{{Trace: trace.TraceID{7}, ID: trace.SpanID{8}}},
	}})
	request.End()
	var snapshot bytes.Buffer
	must(t, rec.Snapshot(&snapshot))
	keepAsFixture(t, "waits", snapshot.Bytes())

	recordings := [][]spantest.Span{inputtest.Written(t, rec.Snapshot)}
	for version := 2; version <= ring.Version; version++ {
		path := fmt.Sprintf("testdata/version%d-waits.spanmark.gz", version)
		recordings = append(recordings, inputtest.Spans(t, path))
	}
	for _, spans := range recordings {
		waits := spantest.Named(spans, "waiting")
		if len(spans) != 2 || len(waits) != 1 || waits[0].Links().Len() != 1 {
			t.Fatalf("got %d spans, of which %d are waits", len(spans), len(waits))
		}
		w := waits[0]
		got := fmt.Sprintln(w.Attr(marker.KeyWait), w.Attr(marker.KeyStack), w.Links().At(0).SpanID())
		if got != "lock main.f 0800000000000000\n" {
			t.Errorf("the wait has %q", got)
		}
	}
}

// The recording is two snapshots. The first has the marker as a chunk of its own, and the second in the ring.
func TestAPendingMarkerReadsBackOnceInEveryVersionThatHasIt(t *testing.T) {
	backend := new(recordertest.Backend)
	rec := recordingtest.NewRecorder(t, bridge.WithOTLP(backend),
		bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))),
		bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(bridge.FlightMode{}))
	ctx, request := rec.TracerProvider().Tracer("library").Start(t.Context(), "request")
	snapshothook.Of(rec.TracerProvider()).Host.WriteLater(snapshothook.Marker{Marker: &marker.Marker{
		Name: "waiting", Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
		Phase: marker.Interval, Start: 1000, End: 2000,
		Trace: request.SpanContext().TraceID(), Parent: request.SpanContext().SpanID(),
	}})
	request.End()
	var snapshots bytes.Buffer
	must(t, rec.Snapshot(&snapshots))
	whilePending := spantest.Named(inputtest.Written(t, rec.Snapshot), "waiting")
	must(t, rec.ForceFlush(t.Context()))
	must(t, rec.Snapshot(&snapshots))
	keepAsFixture(t, "pending", snapshots.Bytes())

	rec.Keep(ctx)
	must(t, rec.ForceFlush(t.Context()))
	for _, spans := range [][]spantest.Span{backend.Spans(), inputtest.Written(t, rec.Snapshot)} {
		waits := spantest.Named(spans, "waiting")
		if len(waits) != 1 || len(whilePending) != 1 || waits[0].SpanID() != whilePending[0].SpanID() {
			t.Errorf("once its trace is kept, the wait is %v, and before it was %v", waits, whilePending)
		}
	}
	for version := 2; version <= ring.Version; version++ {
		spans := inputtest.Spans(t, fmt.Sprintf("testdata/version%d-pending.spanmark.gz", version))
		if waits := spantest.Named(spans, "waiting"); len(spans) != 2 || len(waits) != 1 {
			t.Errorf("version %d has %d spans, of which %d are waits", version, len(spans), len(waits))
		}
	}
}
