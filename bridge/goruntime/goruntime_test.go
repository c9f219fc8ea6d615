//go:build !spanmark_off

package goruntime

import (
	"bytes"
	"io"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"runtime/trace"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.uber.org/goleak"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/testkit/maptest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const statsPause = "stop-the-world (read mem stats)"

func start(t *testing.T, options ...Option) *bridge.Recorder {
	t.Helper()
	rec := recordingtest.NewRecorder(t)
	m := Start(rec, options...)
	t.Cleanup(m.Stop)
	if m.Err() != nil {
		t.Fatal(m.Err())
	}
	return rec
}

// request does work in a span, further from its ends than the clocks can differ.
func request(t *testing.T, rec *bridge.Recorder, work func()) pcommon.SpanID {
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	defer span.End()
	time.Sleep(20 * time.Millisecond)
	work()
	time.Sleep(20 * time.Millisecond)
	return pcommon.SpanID(span.SpanContext().SpanID())
}

func stopTheWorld() { runtime.ReadMemStats(new(runtime.MemStats)) }

// tally counts the spans of a name that are under parent, and on a track.
func tally(spans []spantest.Span, name string, parent pcommon.SpanID) (under, onTrack int) {
	for _, s := range append(spantest.Named(spans, name), spantest.Named(spans, name+wholeProcess)...) {
		if s.ParentSpanID() == parent {
			under++
		} else if id, _ := strconv.ParseInt(s.Attr(marker.KeyThreadID), 10, 64); id < 0 {
			onTrack++
		}
	}
	return under, onTrack
}

func TestPausesAreInSnapshotsOnce(t *testing.T) {
	rec := start(t, WithWindow(trace.FlightRecorderConfig{MinAge: time.Hour, MaxBytes: 1 << 30}))
	for round := 1; round <= 3; round++ {
		id := request(t, rec, func() { stopTheWorld(); stopTheWorld(); runtime.GC() })
		spans := recordingtest.Snapshot(t, rec)
		if under, onTrack := tally(spans, statsPause, id); under != 2 || onTrack != 2*round {
			t.Errorf("round %d: %d pauses under the request, and %d on the track", round, under, onTrack)
		}
		if under, _ := tally(spans, "stop-the-world (GC mark termination)", id); under == 0 {
			t.Errorf("round %d: the request has no pause of the collector", round)
		}
		if under, onTrack := tally(spans, "GC concurrent mark phase", id); under > 0 || onTrack < round {
			t.Errorf("round %d: %d mark phases under the request, and %d on the track", round, under, onTrack)
		}
		s := spantest.Named(spans, statsPause)[0]
		if s.Attr(inside.KeyPauseReason) != "read mem stats" || s.Attr(marker.KeyCategory) != "Other" {
			t.Errorf("a pause has %v", s.Attributes().AsRaw())
		}
	}
}

type node struct {
	next *node
	_    [7]int
}

var garbage []byte

func TestAssistsAreUnderTheSpanThatAllocated(t *testing.T) {
	var live *node
	for range 200_000 {
		live = &node{next: live}
	}
	defer runtime.KeepAlive(live)
	defer debug.SetGCPercent(debug.SetGCPercent(10))
	rec := start(t)
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		id := request(t, rec, func() {
			for range 20 {
				garbage = make([]byte, 1<<20)
			}
		})
		for _, s := range spantest.Named(recordingtest.Snapshot(t, rec), "GC mark assist") {
			if s.ParentSpanID() != id {
				continue
			}
			if got, want := s.Attr("go.goroutine.id"), strconv.FormatInt(bridge.CurrentThread().ID, 10); got != want {
				t.Errorf("the assist is of goroutine %s, want %s", got, want)
			}
			return
		}
	}
	t.Error("no request had an assist")
}

func TestCountersFollowTheRuntime(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	runtime.GC()
	rec := start(t, WithoutExecutionTrace(), WithPeriod(time.Millisecond))
	held := make([]byte, 32<<20)
	request(t, rec, func() { runtime.GC(); runtime.GC(); runtime.GC() })
	spans := recordingtest.Snapshot(t, rec)
	runtime.KeepAlive(held)

	values := func(name, key string) (sum, largest int64) {
		for _, e := range recordingtest.Events(spans, name) {
			v, _ := e.Attributes().Get(key)
			sum, largest = sum+v.Int(), max(largest, v.Int())
		}
		return sum, largest
	}
	cycles, _ := values("Go GC", "go.gc.cycles")
	_, heap := values("Go heap", "go.heap.objects")
	_, goroutines := values("Goroutines", "go.goroutine.count")
	if cycles != 3 || heap < 32<<20 || goroutines < 2 || trace.IsEnabled() {
		t.Errorf("%d cycles, %d bytes, %d goroutines, tracing %v", cycles, heap, goroutines, trace.IsEnabled())
	}
}

func TestThisGoHasEveryMetric(t *testing.T) {
	for _, name := range metricNames {
		sample := []metrics.Sample{{Name: name}}
		if metrics.Read(sample); sample[0].Value.Kind() == metrics.KindBad {
			t.Error("no metric", name)
		}
	}
}

func TestBesideTheProgramsOwnTrace(t *testing.T) {
	rec := start(t)
	var own bytes.Buffer
	if err := trace.Start(&own); err != nil {
		t.Fatal(err)
	}
	during := request(t, rec, stopTheWorld)
	if err := rec.Snapshot(io.Discard); err != nil {
		t.Error(err)
	}
	trace.Stop()
	after := request(t, rec, stopTheWorld)
	spans := recordingtest.Snapshot(t, rec)
	for _, id := range []pcommon.SpanID{during, after} {
		if under, _ := tally(spans, statsPause, id); under != 1 {
			t.Errorf("%d pauses under a request", under)
		}
	}
	maptest.Map(t, "gotrace", gotrace.Read, &own, false).One(statsPause)
}

func TestBesideTheProgramsOwnFlightRecorder(t *testing.T) {
	own := trace.NewFlightRecorder(trace.FlightRecorderConfig{})
	if err := own.Start(); err != nil {
		t.Fatal(err)
	}
	defer own.Stop()
	rec := recordingtest.NewRecorder(t)
	refused := Start(rec)
	refused.Stop()
	if err := refused.Err(); err == nil || !strings.Contains(err.Error(), "WithFlightRecorder") {
		t.Errorf("got %v", err)
	}

	m := Start(rec, WithFlightRecorder(own))
	id := request(t, rec, stopTheWorld)
	under, _ := tally(recordingtest.Snapshot(t, rec), statsPause, id)
	m.Stop()
	m.Stop()
	if under != 1 || !own.Enabled() {
		t.Errorf("%d pauses; the flight recorder is on: %v", under, own.Enabled())
	}
}
