package bridge_test

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// wrap makes the ring wrap some number of times.
func wrap(ctx context.Context, rec *bridge.Recorder, bufferSize, times int) {
	text := strings.Repeat("x", 4000)
	for range times * bufferSize / len(text) {
		bridge.Text(ctx, "noise", text, bridge.To(rec))
	}
}

func TestAnOpenSpanOutlastsAThousandWraps(t *testing.T) {
	dir := t.TempDir()
	rec := newRecorder(t, bridge.WithDir(dir), bridge.WithBufferSize(128<<10))
	anHourAgo := trace.WithTimestamp(time.Now().Add(-time.Hour))
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "hung", anHourAgo)
	span.SetAttributes(attribute.String("early", strings.Repeat("a", 1000)))
	query.Begin(ctx, queryFields{Text: "LOCK TABLE"})
	wrap(t.Context(), rec, 128<<10, 500)
	span.SetAttributes(attribute.Int("late", 2))
	wrap(t.Context(), rec, 128<<10, 500)
	for _, spans := range [][]spantest.Span{snapshot(t, rec), inputtest.Spans(t, dir)} {
		hung, q := one(t, spans, "hung"), one(t, spans, "query")
		known := fmt.Sprintln(len(hung.Attr("early")), hung.Attr("late"), hung.Attr(marker.KeyUnfinished),
			q.Attr("db.query.text"), q.Attr(marker.KeyUnfinished))
		equal(t, "what is known", known, "1000 2 true LOCK TABLE true\n")
	}
}

func TestLeakedSpansCostBoundedMemoryAndHideNeitherOldestNorNewest(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	tracer := rec.TracerProvider().Tracer("test")
	tracer.Start(t.Context(), "oldest")
	var hidden trace.Span
	staysFlat(t, func() {
		for i := range 3000 {
			if _, span := tracer.Start(t.Context(), "leaked"); hidden == nil && i == 2000 {
				hidden = span
			}
		}
		runtime.GC() // The buffer keeps a weak pointer for each span that leaked since the last cycle.
	})
	tracer.Start(t.Context(), "newest")
	spans := snapshot(t, rec)
	one(t, spans, "oldest")
	one(t, spans, "newest")
	equal(t, "visible and hidden", uint64(len(spans))+rec.Stats().Hidden, 11*3000+2)

	hidden.SetAttributes(attribute.Bool("whole", true))
	hidden.End()
	must(t, rec.ForceFlush(t.Context()))
	equal(t, "a hidden span's export", one(t, b.Spans(), "leaked").Attr("whole"), "true")
}

func TestSnapshotsRunBesideWriters(t *testing.T) {
	rec := newRecorder(t, bridge.WithBufferSize(256<<10))
	tracer := rec.TracerProvider().Tracer("test")
	ctx, stop := context.WithCancel(t.Context())
	root, _ := tracer.Start(ctx, "root")
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				filled := trace.WithAttributes(attribute.String("filler", filler(n)))
				_, span := tracer.Start(root, fmt.Sprint(n), filled)
				span.End()
			}
		})
	}
	defer wg.Wait()
	defer stop()
	for range 20 {
		spans := snapshot(t, rec)
		one(t, spans, "root")
		for _, s := range spans {
			var n int
			if _, err := fmt.Sscan(s.Name(), &n); s.Name() != "root" && (err != nil || s.Attr("filler") != filler(n)) {
				t.Fatalf("a torn span %q: %v", s.Name(), s.Attributes().AsRaw())
			}
		}
	}
}

func TestAPartialSnapshotKeepsLargeRecordsAndIDs(t *testing.T) {
	rec := newRecorder(t)
	var last trace.Span
	for range 3 {
		var ctx context.Context
		large := trace.WithAttributes(attribute.String("large", strings.Repeat("x", 50_000)))
		ctx, last = rec.TracerProvider().Tracer("test").Start(t.Context(), "request", large)
		bridge.Mark(ctx, "past", bridge.Since(time.Now()))
		last.End()
	}
	part := inputtest.Written(t, func(w io.Writer) error {
		return rec.SnapshotOf(w, bridge.Selection{Trace: last.SpanContext().TraceID()})
	})
	equal(t, "spans", outline(part), []string{"request", "request > past"})
	for _, s := range spantest.Named(snapshot(t, rec), "past") {
		equal(t, "same trace, same id", s.SpanID() == one(t, part, "past").SpanID(), s.TraceID() == part[0].TraceID())
	}
}

func TestAHookAddsMarkersToSnapshots(t *testing.T) {
	rec := newRecorder(t)
	produce(t, rec, 1, 1)
	hooks := snapshothook.Of(rec.TracerProvider())
	remove := hooks.Add(func() {
		pause := marker.Marker{Name: "pause", Schema: &marker.Schema{Type: "pause"}, Phase: marker.Interval}
		hooks.Host.VisitSpans(0, func(s record.Span) {
			pause.Trace, pause.Parent, pause.Start, pause.End = s.IDs().Trace, s.IDs().Span, s.Start(), s.End()
		})
		_, write := hooks.Host.Encode([]snapshothook.Marker{{Marker: &pause, IsSampled: true}})
		write()
	})
	equal(t, "with the hook", outline(snapshot(t, rec)), []string{"work", "work > pause"})
	remove()
	equal(t, "without it", len(snapshot(t, rec)), 2)
}

func TestAHungSpanCausesOneSnapshot(t *testing.T) {
	dir := t.TempDir()
	rec := newRecorder(t, bridge.WithSnapshotOnHang(5*time.Millisecond, dir))
	rec.TracerProvider().Tracer("test").Start(t.Context(), "hung\x1b")
	var reported string
	eventually(t, "the report", func() bool { reported = handled.Take(); return reported != "" })
	time.Sleep(50 * time.Millisecond)
	must(t, rec.Shutdown(t.Context()))
	file := filepath.Base(onlyFile(t, dir))
	if !strings.Contains(reported, `"hung\x1b"`) || !strings.Contains(reported, file) {
		t.Errorf("reported %q", reported)
	}
	spans := inputtest.Spans(t, dir)
	hung := one(t, spans, "hung\x1b")
	equal(t, "it is unfinished", hung.Attr(marker.KeyUnfinished), "true")
	equal(t, "the hang's parent", one(t, spans, "hang").ParentSpanID(), hung.SpanID())
	equal(t, "spans", len(spans), 2)
}

func flightRecorder(
	t *testing.T, mode bridge.FlightMode,
) (*bridge.Recorder, *recordertest.Backend, func(name string) (context.Context, trace.Span)) {
	b := new(recordertest.Backend)
	rec := newRecorder(t, bridge.WithOTLP(b), bridge.WithSampler(sdktrace.NeverSample()), bridge.WithFlightMode(mode))
	tracer := rec.TracerProvider().Tracer("test")
	return rec, b, func(name string) (context.Context, trace.Span) {
		ctx, root := tracer.Start(t.Context(), name)
		inner, child := tracer.Start(ctx, "child")
		tick.Instant(inner, struct{}{})
		query.Begin(inner, queryFields{}).End()
		child.End()
		return ctx, root
	}
}

func TestFlightModeExportsTheTracesThatMatterWholeAndOnce(t *testing.T) {
	rec, b, request := flightRecorder(t, bridge.FlightMode{Slow: time.Hour})
	_, boring := request("boring")
	_, failed := request("failed")
	asked, wanted := request("wanted")
	must(t, rec.ForceFlush(t.Context()))
	equal(t, "exported so far", len(b.Spans()), 0)
	equal(t, "sampled downstream", boring.SpanContext().IsSampled(), false)

	boring.End()
	failed.SetStatus(codes.Error, "")
	failed.End()
	_, slow := request("slow")
	slow.End(trace.WithTimestamp(time.Now().Add(2 * time.Hour)))
	equal(t, "Keep", rec.Keep(asked), true)
	must(t, rec.ForceFlush(t.Context()))
	rec.Keep(asked)
	wanted.SetStatus(codes.Error, "")
	wanted.End()
	must(t, rec.Shutdown(t.Context()))

	var want []string
	for i, name := range []string{"failed", "slow", "wanted"} {
		for _, s := range b.Spans() {
			if s.TraceID() == one(t, b.Spans(), name).TraceID() {
				equal(t, name+": "+s.Name(), marksOf(s), "true "+[]string{"error", "slow", "call"}[i])
			}
		}
		want = append(want, name, name+" > child +tick", name+" > child > query")
	}
	equal(t, "spans", outline(b.Spans()), want)
	six := bridge.Counts{Recorded: 6, Exported: 6}
	keeping := bridge.KeepStats{Kept: bridge.ByReason{Slow: 1, Error: 1, Call: 1}, Horizon: rec.Stats().Keeping.Horizon}
	equal(t, "stats", rec.Stats(), bridge.Stats{Spans: six, Markers: six, Keeping: keeping})
	one(t, snapshot(t, rec), "boring")
}

func TestFlightModeKeepsWithinItsRate(t *testing.T) {
	rec, b, request := flightRecorder(t, bridge.FlightMode{PerSecond: 0.001})
	for range 50 {
		_, root := request("failed")
		root.SetStatus(codes.Error, "")
		root.End()
	}
	must(t, rec.Shutdown(t.Context()))
	equal(t, "spans", len(b.Spans()), 3)
}

func TestAKeptTraceThatMayHaveLostSpansSaysSo(t *testing.T) {
	rec, b, request := flightRecorder(t, bridge.FlightMode{})
	_, root := request("failed")
	wrap(t.Context(), rec, 1<<20, 2)
	root.SetStatus(codes.Error, "")
	root.End()
	must(t, rec.Shutdown(t.Context()))
	equal(t, "incomplete", one(t, b.Spans(), "failed").Attr(marker.KeyIncomplete), "true")
}

func TestKeepingATraceAgainSpendsNoRate(t *testing.T) {
	rec, b, request := flightRecorder(t, bridge.FlightMode{PerSecond: 0.001})
	ctx, root := request("wanted")
	pool := bridge.NewEntity("pool", "main")
	checkout.Begin(ctx, checkoutFields{pool}).End()
	pool.Release()
	for range 3 {
		must(t, rec.ForceFlush(ctx))
	}
	equal(t, "Keep", []bool{rec.Keep(ctx), rec.Keep(ctx)}, []bool{true, true})
	root.End()
	must(t, rec.Shutdown(ctx))
	equal(t, "an entity that was released long before", one(t, b.Spans(), "checkout").Attr("pool.name"), "main")
}

// stall holds the recorder's export until release is called. From then on one P
// writes, so that a wrap reaches all that is recorded meanwhile.
func stall(t *testing.T, rec *bridge.Recorder, b *recordertest.Backend) (release func()) {
	procs := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(procs) })
	stalled, released, flushed := make(chan struct{}), make(chan struct{}), make(chan error)
	var once sync.Once
	b.SetBefore(func(context.Context) error {
		once.Do(func() {
			close(stalled)
			<-released
		})
		return nil
	})
	for range 5 { // With a span a request, the pass waits for room in the outbox.
		bridge.Begin(t.Context(), "stall", bridge.OnTrack("stall")).End()
	}
	go func() { flushed <- rec.ForceFlush(t.Context()) }()
	<-stalled
	return func() { close(released); must(t, <-flushed) }
}

func TestAnIntervalWhoseEndIsOverwrittenIsNotCalledUnfinished(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithMaxExportBatchSize(1))
	q := query.Begin(t.Context(), queryFields{})
	release := stall(t, rec, &b)
	q.End()
	wrap(t.Context(), rec, 1<<20, 2)
	equal(t, "in a snapshot", len(spantest.Named(snapshot(t, rec), "query")), 0)
	release()
	must(t, rec.Shutdown(t.Context()))
	s, m := one(t, b.Spans(), "query"), rec.Stats().Markers
	equal(t, "flags", []string{s.Attr(marker.KeyUnfinished), s.Attr(marker.KeyIncomplete)}, []string{"", "true"})
	equal(t, "accounted for", m.Exported+m.Lost(), m.Recorded)
}

func marksOf(s spantest.Span) string {
	return s.Attr(marker.KeyKept) + " " + s.Attr(marker.KeyKeptReason)
}
