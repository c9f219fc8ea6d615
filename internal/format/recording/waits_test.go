package recording_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/recording"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	records "github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func writeDerived(rec *bridge.Recorder, markers ...snapshothook.Marker) {
	_, write := snapshothook.Of(rec.TracerProvider()).Host.Encode(markers)
	write()
}

// The recording has the decision to keep a trace, and an interval with attributes and a link of its own.
func TestAWaitReadsBackInEveryVersionThatHasIt(t *testing.T) {
	rec := recordingtest.NewRecorder(t, bridge.WithOTLP(new(recordertest.Backend)), shop,
		bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(bridge.FlightMode{}))
	ctx, request := rec.TracerProvider().Tracer("library").Start(t.Context(), "request")
	rec.Keep(ctx)
	wait := &marker.Marker{
		Name: "waiting", Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
		Phase: marker.Interval, Start: 1000, End: 2000, Stack: "main.f",
		Trace: request.SpanContext().TraceID(), Parent: request.SpanContext().SpanID(),
		Fields: []attribute.KeyValue{attribute.String(marker.KeyWait, "lock")},
		Links:  []marker.Link{{Trace: trace.TraceID{7}, ID: trace.SpanID{8}}},
	}
	writeDerived(rec, snapshothook.Marker{Reason: keep.Call, Marker: wait})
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

// The recording has a provisional wait under each of five spans in a request. One of those was handed over, and
// one has been explained again. Other spans have taken over the waits of two, and one of them has let go since.
func TestProvisionalWaitsAreSettledInEveryVersionThatHasThem(t *testing.T) {
	dir := t.TempDir()
	rec := recordingtest.NewRecorder(t, shop, bridge.WithDir(dir), bridge.WithBufferSize(ring.MinSize))
	host, tracer := snapshothook.Of(rec.TracerProvider()).Host, rec.TracerProvider().Tracer("library")
	idsOf := func(s trace.Span) records.IDs {
		return records.IDs{Trace: s.SpanContext().TraceID(), Span: s.SpanContext().SpanID()}
	}
	ctx, request := tracer.Start(t.Context(), "request")
	spans := map[string]trace.Span{}
	var waits []snapshothook.Marker
	var notes []records.Explained
	for _, name := range []string{"open", "handed over", "explained again", "taken over", "let go"} {
		_, spans[name] = tracer.Start(ctx, name)
		ids := idsOf(spans[name])
		waits = append(waits, snapshothook.Marker{IsSampled: true, IsOfStarter: true, Marker: &marker.Marker{
			Name: "waiting in " + name, Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
			Phase: marker.Interval, Start: 1000, End: 2000, Trace: ids.Trace, Parent: ids.Span,
		}})
		note := records.Explained{Time: 2000, Span: ids, Around: idsOf(request), IsProvisional: true}
		notes = append(notes, note)
	}
	provisional, _ := host.EncodeProvisional(waits, notes)
	host.SetProvisional(2000, provisional, 0)
	var worker sync.WaitGroup
	worker.Go(func() { spans["handed over"].End() })
	worker.Wait()
	spans["explained again"].End()
	host.NoteExplained([]records.Explained{
		{Time: 2500, Span: idsOf(request), TookOver: idsOf(spans["taken over"])},
		{Time: 2500, Span: idsOf(spans["explained again"]), TookOver: idsOf(spans["let go"])},
		{Time: 3000, Span: idsOf(spans["explained again"])},
	})
	must(t, rec.Shutdown(t.Context()))
	files, _ := filepath.Glob(filepath.Join(dir, "*.spanmark"))
	data, err := os.ReadFile(files[0])
	must(t, err)
	keepAsFixture(t, "provisional", data)

	for version := 2; version <= ring.Version; version++ {
		files = append(files, fmt.Sprintf("testdata/version%d-provisional.spanmark.gz", version))
	}
	want := map[string]string{
		"waiting in open": "open", "waiting in handed over": "request", "waiting in let go": "let go",
	}
	for _, path := range files {
		if got := ownersOfWaits(inputtest.Spans(t, path)); !maps.Equal(got, want) {
			t.Errorf("%s: the waits are under %v", path, got)
		}
	}
	runtime.KeepAlive(spans)
}

func ownersOfWaits(spans []spantest.Span) map[string]string {
	names, owners := map[pcommon.SpanID]string{}, map[string]string{}
	for _, s := range spans {
		names[s.SpanID()] = s.Name()
	}
	for _, s := range spans {
		if s.Attr(marker.KeyCategory) == "Lock" {
			owners[s.Name()] = names[s.ParentSpanID()]
		}
	}
	return owners
}

const manyWaits = 300

// writeWaits gives an ended request more waits than the smallest ring takes at once.
func writeWaits(t *testing.T, rec *bridge.Recorder) context.Context {
	ctx, request := rec.TracerProvider().Tracer("library").Start(t.Context(), "request")
	request.End()
	ids := request.SpanContext()
	var waits []snapshothook.Marker
	for i := range int64(manyWaits) {
		waits = append(waits, snapshothook.Marker{IsSampled: ids.IsSampled(), Marker: &marker.Marker{
			Name: "waiting", Category: "Lock", Schema: inside.WaitSchema, Thread: marker.Thread{ID: 1},
			Phase: marker.Interval, Start: 1000 * (i + 1), End: 1000*(i+1) + 500, Stack: stackAt(1000 * (i + 1)),
			Trace: ids.TraceID(), Parent: ids.SpanID(),
		}})
	}
	writeDerived(rec, waits...)
	return ctx
}

// stackAt has one frame that no other wait has, and one that all have.
func stackAt(start int64) string {
	return fmt.Sprintf("main.f\n\tf.go:%d\nmain.main\n\tmain.go:7", start)
}

// idsOfWaits checks that spans are the request and the waits of writeWaits.
func idsOfWaits(t *testing.T, spans []spantest.Span) map[pcommon.SpanID]bool {
	t.Helper()
	ids := map[pcommon.SpanID]bool{}
	for _, wait := range spantest.Named(spans, "waiting") {
		ids[wait.SpanID()] = true
		if got := wait.Attr(marker.KeyStack); got != stackAt(int64(wait.StartTimestamp())) {
			t.Fatalf("a wait has the stack %q", got)
		}
	}
	if len(ids) != manyWaits || len(spans) != manyWaits+1 {
		t.Errorf("got %d spans, of which %d are distinct waits", len(spans), len(ids))
	}
	return ids
}

var shop = bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop")))

// The recording is two snapshots. The first has some markers as chunks of their own, and the second in the ring.
func TestPendingMarkersReadBackOnceInEveryVersionThatHasThem(t *testing.T) {
	backend := new(recordertest.Backend)
	rec := recordingtest.NewRecorder(t, bridge.WithOTLP(backend), shop, bridge.WithBufferSize(2*ring.MinSize),
		bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(bridge.FlightMode{}))
	ctx := writeWaits(t, rec)
	var snapshots bytes.Buffer
	must(t, rec.Snapshot(&snapshots))
	whilePending := idsOfWaits(t, inputtest.Written(t, rec.Snapshot))
	rec.Keep(ctx)
	must(t, rec.ForceFlush(t.Context()))
	must(t, rec.Snapshot(&snapshots))
	keepAsFixture(t, "pending", snapshots.Bytes())

	for _, spans := range [][]spantest.Span{backend.Spans(), inputtest.Written(t, rec.Snapshot)} {
		if !maps.Equal(idsOfWaits(t, spans), whilePending) {
			t.Error("once their trace is kept, the waits have other ids")
		}
	}
	for version := 2; version <= ring.Version; version++ {
		idsOfWaits(t, inputtest.Spans(t, fmt.Sprintf("testdata/version%d-pending.spanmark.gz", version)))
	}
}

// withPacks returns the mapped file of a program whose request has waits that are yet to enter the ring.
func withPacks(t *testing.T) []byte {
	dir := t.TempDir()
	down := new(recordertest.Backend)
	down.SetBefore(func(context.Context) error { return status.Error(codes.Unavailable, "down") })
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithBufferSize(ring.MinSize), shop, bridge.WithOTLP(down))
	must(t, err)
	writeWaits(t, rec)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if rec.Shutdown(ctx) == nil {
		t.Fatal("Shutdown succeeded")
	}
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
		idsOfWaits(t, spans)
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
	whole, err := recording.Load(bytes.NewReader(data), format.DefaultOptions().Limits, func(format.Warning) {})
	must(t, err)
	packedWaits := len(whole[0].Packed)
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
