package gotrace_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"runtime/trace"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/gotrace"
	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

type recording struct {
	data          []byte
	before, after time.Time
	// goroutine is the one that ran the regions.
	goroutine int64
	cycles    int
}

// record traces a small workload of this process.
var record = sync.OnceValues(func() (recording, error) {
	early, earlyTask := trace.NewTask(context.Background(), "began before the trace")
	var buf bytes.Buffer
	rec := recording{before: time.Now(), goroutine: goroutineID(), cycles: 2}
	if err := trace.Start(&buf); err != nil {
		return rec, err
	}
	trace.WithRegion(early, "late work", func() {})
	earlyTask.End()

	ctx, request := trace.NewTask(context.Background(), "request")
	trace.WithRegion(ctx, "handle", func() {
		trace.Log(ctx, "user", "ada")
		trace.WithRegion(ctx, "inspect", func() { runtime.ReadMemStats(new(runtime.MemStats)) })
		sub, query := trace.NewTask(ctx, "query")
		done := make(chan struct{})
		go func() {
			defer close(done)
			trace.WithRegion(sub, "fetch", func() { trace.Log(sub, "", "no category") })
			query.End()
		}()
		<-done
	})
	request.End()
	request.End()
	for range rec.cycles {
		runtime.GC()
	}
	trace.NewTask(context.Background(), "never ends")
	trace.StartRegion(context.Background(), "hangs")
	trace.Stop()
	rec.data, rec.after = buf.Bytes(), time.Now()
	return rec, nil
})

func goroutineID() int64 {
	buf := make([]byte, 64)
	id, _ := strconv.ParseInt(strings.Fields(string(buf[:runtime.Stack(buf, false)]))[1], 10, 64)
	return id
}

func recorded(tb testing.TB) recording {
	tb.Helper()
	rec, err := record()
	if err != nil {
		tb.Skipf("this process is being traced already: %v", err)
	}
	return rec
}

func read(t *testing.T, data []byte) *formattest.Sink {
	t.Helper()
	var sink formattest.Sink
	if err := gotrace.Read(bytes.NewReader(data), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return &sink
}

func capture(t *testing.T) []byte {
	t.Helper()
	return testenv.ReadShared(t, "gotrace/go126.trace")
}

func field(m marker.Marker, key attribute.Key) attribute.Value {
	for _, kv := range m.Fields {
		if kv.Key == key {
			return kv.Value
		}
	}
	return attribute.Value{}
}

func TestDetect(t *testing.T) {
	for head, want := range map[string]bool{
		string(recorded(t).data):     true,
		"go 1.19 trace\x00\x00\x00A": true,
		"go 1.26\n\nrequire x":       false,
		"":                           false,
	} {
		if got := gotrace.Detect([]byte(head)); got != want {
			t.Errorf("Detect(%.20q) = %v", head, got)
		}
	}
}

func TestMarkersHaveWallTimesAndGoroutines(t *testing.T) {
	rec := recorded(t)
	const slack = time.Second // The trace's clock is calibrated against the wall clock only once.
	reasons := map[string]int{}
	for _, m := range read(t, rec.data).Markers {
		at := time.Unix(0, max(m.Start, m.End))
		if at.Before(rec.before.Add(-slack)) || at.After(rec.after.Add(slack)) {
			t.Errorf("%s is at %v, outside %v to %v", m.Name, at, rec.before, rec.after)
		}
		if m.Schema.Type != inside.TypePause {
			continue
		}
		reason := field(m, inside.KeyPauseReason).AsString()
		reasons[reason]++
		if reason == "read mem stats" &&
			(m.Thread.ID != rec.goroutine || m.Phase != marker.Interval || m.Category == "GC") {
			t.Errorf("got %+v, want an interval on goroutine %d that is not the collector's", m, rec.goroutine)
		}
	}
	if reasons["read mem stats"] != 1 ||
		reasons["GC sweep termination"] < rec.cycles || reasons["GC mark termination"] < rec.cycles {
		t.Errorf("pauses by reason: %v", reasons)
	}
}

func TestCaptureHasTheCountedEvents(t *testing.T) {
	counts, err := os.ReadFile(testenv.Shared(t, "gotrace/go126.counts.txt"))
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]int{}
	for line := range strings.Lines(string(counts)) {
		words := strings.Fields(line)
		name, _, _ := strings.Cut(strings.Join(words[1:len(words)-1], " "), " scope=")
		if kind := words[1]; kind == "Log" || strings.HasSuffix(kind, "Begin") || strings.HasSuffix(kind, "End") {
			want[name], _ = strconv.Atoi(words[len(words)-1])
		}
	}

	got := map[string]int{}
	sink := read(t, capture(t))
	for _, m := range sink.Markers {
		kind := "Range"
		switch m.Schema.Type {
		case gotrace.TypeSweeps, marker.TypeWait, marker.TypeShortWaits: // These are no events of the trace.
			continue
		case gotrace.TypeLog:
			got["Log"]++
			continue
		case gotrace.TypeTask:
			kind = "Task"
		case gotrace.TypeRegion:
			kind = "Region"
		}
		if m.Phase != marker.End {
			got[kind+"Begin "+m.Name]++
		}
		if m.Phase != marker.Start {
			got[kind+"End "+m.Name]++
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(sink.Warnings) > 0 {
		t.Errorf("warnings %v, counts (-want +got):\n%s", sink.Warnings, diff)
	}
}

func TestSweepsAddUpByCycle(t *testing.T) {
	type total struct{ count, nanos, swept, reclaimed int64 }
	var single, summed total
	sums := 0
	for _, m := range read(t, capture(t)).Markers {
		swept, reclaimed := field(m, "go.sweep.swept").AsInt64(), field(m, "go.sweep.reclaimed").AsInt64()
		switch m.Schema.Type {
		case gotrace.TypeSweep:
			single = total{
				single.count + 1, single.nanos + m.End - m.Start, single.swept + swept, single.reclaimed + reclaimed,
			}
		case gotrace.TypeSweeps:
			sums++
			summed = total{
				summed.count + field(m, "go.sweep.count").AsInt64(),
				summed.nanos + field(m, "go.sweep.duration").AsInt64(),
				summed.swept + swept, summed.reclaimed + reclaimed,
			}
		}
	}
	if summed != single || summed.count != 806 || summed.swept == 0 || sums < 2 || sums > 4 {
		t.Errorf("%d sums of %+v, want one a cycle, adding up to the 806 sweeps' %+v", sums, summed, single)
	}
}

func TestTraceWithoutItsFirstGenerationReads(t *testing.T) {
	// Without its first generation, a trace is what a flight recorder keeps.
	data := capture(t)
	const headerLen = 16
	for cut := headerLen + 1; cut < len(data); cut++ {
		const endOfGeneration = 52
		if data[cut-1] != endOfGeneration {
			continue
		}
		var sink formattest.Sink
		tail := io.MultiReader(bytes.NewReader(data[:headerLen]), bytes.NewReader(data[cut:]))
		if gotrace.Read(tail, format.DefaultOptions(), &sink) != nil || len(sink.Warnings) > 0 {
			continue
		}
		for _, m := range sink.Markers {
			if m.Name == "crosses-generation" && m.Phase == marker.End {
				return
			}
		}
	}
	t.Error("no tail of the trace yields the end of the region that crosses generations")
}

func TestCutTraceKeepsWholeGenerations(t *testing.T) {
	data := capture(t)
	whole, cut := read(t, data), read(t, data[:len(data)-100])
	if len(cut.Markers) == 0 || len(cut.Markers) >= len(whole.Markers) {
		t.Errorf("got %d markers of %d", len(cut.Markers), len(whole.Markers))
	}
	if w := cut.Warnings; len(w) != 1 || !w[0].Damage || !strings.Contains(w[0].Message, "cut short") {
		t.Errorf("warnings: %v", w)
	}
}

func TestUnreadableTraceNamesTheCause(t *testing.T) {
	data := recorded(t).data
	limit := &format.LimitError{What: "size"}
	for name, tc := range map[string]struct {
		input io.Reader
		want  string
	}{
		"cut in the first generation": {bytes.NewReader(data[:100]), "cut short"},
		"a later Go":                  {strings.NewReader("go 1.99 trace\x00\x00\x00"), "1.99"},
		"failing input": {
			io.MultiReader(bytes.NewReader(data[:100]), iotest.ErrReader(limit)),
			limit.Error(),
		},
	} {
		err := gotrace.Read(tc.input, format.DefaultOptions(), new(formattest.Sink))
		if err == nil || !strings.Contains(err.Error(), tc.want) || tc.want == limit.Error() && !errors.Is(err, limit) {
			t.Errorf("%s: got %v, want %q", name, err, tc.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(recorded(f).data)
	f.Fuzz(func(t *testing.T, data []byte) {
		var sink formattest.Sink
		if gotrace.Read(bytes.NewReader(data), format.DefaultOptions(), &sink) != nil {
			return
		}
		for _, m := range sink.Markers {
			if m.Name == "" || m.Schema == nil || m.Process == nil {
				t.Errorf("incomplete marker %+v", m)
			}
		}
	})
}
