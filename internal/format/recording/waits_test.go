package recording_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/recording"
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
	snapshothook.Of(rec.TracerProvider()).Host.WriteLater([]snapshothook.Marker{{Marker: &marker.Marker{
		Name: "waiting", Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
		Phase: marker.Interval, Start: 1000, End: 2000,
		Trace: request.SpanContext().TraceID(), Parent: request.SpanContext().SpanID(),
	}}})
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

const packedWaits = 150

// withPacks returns the mapped file of a program whose request has waits that are yet to enter the ring.
func withPacks(t *testing.T) []byte {
	dir := t.TempDir()
	rec := recordingtest.NewRecorder(t, bridge.WithDir(dir), bridge.WithBufferSize(ring.MinSize),
		bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))))
	_, request := rec.TracerProvider().Tracer("library").Start(t.Context(), "request")
	request.End()
	var waits []snapshothook.Marker
	for i := range int64(packedWaits) {
		waits = append(waits, snapshothook.Marker{Digest: uint64(i) << 32, IsSampled: true, Marker: &marker.Marker{
			Name: "waiting", Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
			Phase: marker.Interval, Start: 1000 * (i + 1), End: 1000*(i+1) + 500, Stack: "main.f",
			Trace: request.SpanContext().TraceID(), Parent: request.SpanContext().SpanID(),
		}})
	}
	snapshothook.Of(rec.TracerProvider()).Host.WriteLater(waits)
	must(t, rec.Shutdown(t.Context()))
	files, _ := filepath.Glob(filepath.Join(dir, "*.spanmark"))
	data, err := os.ReadFile(files[0])
	must(t, err)
	return data
}

func TestPackedWaitsReadBackInEveryVersionThatHasThem(t *testing.T) {
	data := withPacks(t)
	keepAsFixture(t, "packs", data)
	var recordings [][]spantest.Span
	for _, content := range [][]byte{data, bytes.Join(ring.Compact(data), nil)} {
		path := filepath.Join(t.TempDir(), "run.spanmark")
		must(t, os.WriteFile(path, content, 0o600))
		recordings = append(recordings, inputtest.Spans(t, path))
	}
	for version := 2; version <= ring.Version; version++ {
		path := fmt.Sprintf("testdata/version%d-packs.spanmark.gz", version)
		recordings = append(recordings, inputtest.Spans(t, path))
	}
	for _, spans := range recordings {
		waits := spantest.Named(spans, "waiting")
		if len(waits) != packedWaits || len(spans) != packedWaits+1 || waits[0].Attr(marker.KeyStack) != "main.f" {
			t.Errorf("got %d spans, of which %d are waits", len(spans), len(waits))
		}
	}
}

// firstPackIn returns the bytes of a mapped file from the start of its first pack.
func firstPackIn(t *testing.T, data []byte) []byte {
	runs, _, err := ring.Scan(data)
	must(t, err)
	at := bytes.Index(data, runs[0].Open[0].Payload[:100])
	if at < 0 {
		t.Fatal("the file lacks its first open record")
	}
	return data[at:]
}

func TestADamagedPackIsReportedAndTakesNoOther(t *testing.T) {
	data := withPacks(t)
	pack := firstPackIn(t, data)
	lost := int(pack[1])
	pack[6+lost+20] ^= 1
	var warnings []format.Warning
	runs, err := recording.Load(bytes.NewReader(data), format.DefaultOptions().Limits, func(w format.Warning) {
		warnings = append(warnings, w)
	})
	must(t, err)
	if got := len(runs[0].Packed); got != packedWaits-lost || len(warnings) != 1 || !warnings[0].Damage {
		t.Errorf("got %d of %d waits, and %v", got, packedWaits, warnings)
	}
}

func TestAPackThatUnpacksPastTheLimitIsRefused(t *testing.T) {
	data := withPacks(t)
	binary.LittleEndian.PutUint32(firstPackIn(t, data)[2:], math.MaxUint32)
	_, err := recording.Load(bytes.NewReader(data), format.DefaultOptions().Limits, func(format.Warning) {})
	if _, isLimit := errors.AsType[*format.LimitError](err); !isLimit {
		t.Errorf("got %v", err)
	}
}
