package bridge_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// eachWayOut runs a program under a span named request, and checks its spans as
// they come from an export, from a mapper behind an unmapped export, and from a
// snapshot. The program may call flush at any point.
func eachWayOut(
	t *testing.T, program func(ctx context.Context, flush func()), check func(t *testing.T, spans []spantest.Span),
) {
	for _, way := range []string{"mapped", "unmapped", "snapshot"} {
		t.Run(way, func(t *testing.T) {
			var b recordertest.Backend
			options := []bridge.Option{bridge.WithOTLP(&b)}
			if way == "unmapped" {
				options = append(options, bridge.WithUnmappedMarkers())
			}
			rec := newRecorder(t, options...)
			ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
			program(ctx, func() { must(t, rec.ForceFlush(ctx)) })
			span.End()
			must(t, rec.Shutdown(t.Context()))
			switch way {
			case "mapped":
				check(t, b.Spans())
			case "unmapped":
				check(t, mapElsewhere(t, b.Traces()))
			default:
				check(t, snapshot(t, rec))
			}
			if m := rec.Stats().Markers; m.Exported != m.Recorded || m.Lost() != 0 {
				t.Errorf("markers: %+v", m)
			}
		})
	}
}

func mapElsewhere(t *testing.T, td ptrace.Traces) (spans []spantest.Span) {
	file := pdatamap.NewFile(pdatamap.FileOptions{HoldSpans: true}, otlpdata.Decoding(func(td ptrace.Traces) error {
		spans = append(spans, spantest.Spans(td)...)
		return nil
	}))
	must(t, file.AddTraces(td))
	must(t, file.Finish())
	return spans
}

func TestIntervalsNestAndInstantsBecomeEvents(t *testing.T) {
	eachWayOut(t, func(ctx context.Context, flush func()) {
		tick.Instant(ctx, struct{}{})
		outer := query.Begin(ctx, queryFields{Text: "SELECT 1", Rows: 7})
		inner := bridge.Begin(ctx, "parse")
		bridge.Text(ctx, "note", "hello")
		inner.End()
		inner.End()
		flush()
		bridge.Mark(ctx, "fetch", bridge.AsStart())
		bridge.Mark(ctx, "row")
		bridge.Mark(ctx, "fetch", bridge.AsEnd())
		outer.EndWith(queryFields{Rows: 3, Table: "stock"})
	}, func(t *testing.T, spans []spantest.Span) {
		equal(t, "spans", outline(spans), []string{
			"request +tick", "request > query", "request > query > fetch +row", "request > query > parse +note",
		})
		equal(t, "attributes", one(t, spans, "query").Attributes().AsRaw(), map[string]any{
			"db.query.text": "SELECT 1", "db.collection.name": "stock",
			"db.response.returned_rows": int64(3), "db.response.size": int64(0),
			"marker.category": "Database", "marker.type": "query", "thread.id": bridge.CurrentThread().ID,
		})
	})
}

func TestStartGivesAContextThatSpansNestUnder(t *testing.T) {
	eachWayOut(t, func(ctx context.Context, _ func()) {
		ctx, q := query.Start(ctx, queryFields{Text: "SELECT 1"}, bridge.Window("tab"))
		var wg sync.WaitGroup
		wg.Go(func() {
			_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("driver").Start(ctx, "dial")
			span.End()
			tick.Instant(ctx, struct{}{})
		})
		wg.Wait()
		trace.SpanFromContext(ctx).SetStatus(codes.Error, "timeout")
		q.EndWith(queryFields{Rows: 2})
	}, func(t *testing.T, spans []spantest.Span) {
		equal(t, "spans", outline(spans), []string{"request", "request > query +tick", "request > query > dial"})
		q := one(t, spans, "query")
		details := []string{
			q.Attr("db.query.text"), q.Attr("db.response.returned_rows"), q.Attr(marker.KeyWindow),
			q.Attr(marker.KeyType), q.Status().Message(), q.Scope.Scope().Name(),
		}
		equal(t, "details", details, []string{"SELECT 1", "2", "tab", "query", "timeout", "query"})
	})
}

// Start writes its span itself, and Begin leaves that to the mapper.
func TestStartAndBeginGiveTheSameAttributesAndScope(t *testing.T) {
	type fields struct {
		Every every
		Pool  bridge.Entity
		Clash string `marker:"marker.category"`
	}
	twin, pool := bridge.Define[fields]("twin", marker.IO), bridge.NewEntity("pool", "main")
	defer pool.Release()
	values := every{On: true, Huge: math.MaxUint64, Share: 0.5, When: time.Now(), Raw: []byte{1}, Link: "a"}
	full := fields{values, pool, "mine"}
	for name, c := range map[string]struct {
		start, end fields
		options    []bridge.MarkerOption
	}{
		"zero":   {},
		"fields": {start: full, end: fields{Every: every{Link: "b"}}},
		"repaired": {
			start: fields{Every: every{Share: float32(math.NaN())}},
			end:   fields{Every: every{Link: "bad \xff"}},
		},
		"no thread": {options: []bridge.MarkerOption{bridge.OnThread(marker.Thread{})}},
		"options": {end: full, options: []bridge.MarkerOption{
			bridge.In(marker.Database.Sub("replica")), bridge.Window("tab"), bridge.OnTrack("GPU"), bridge.Key("k"),
			bridge.WithStack(captureElsewhere()),
		}},
	} {
		var b recordertest.Backend
		rec := newRecorder(t, bridge.WithOTLP(&b))
		ctx, request := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
		twin.Begin(ctx, c.start, c.options...).EndWith(c.end)
		_, started := twin.Start(ctx, c.start, c.options...)
		started.EndWith(c.end)
		request.End()
		must(t, rec.Shutdown(ctx))
		var got [][]any
		for _, s := range spantest.Named(b.Spans(), "twin") {
			scope := s.Scope.Scope()
			got = append(got, []any{s.Attributes().AsRaw(), scope.Name(), scope.Attributes().AsRaw()})
		}
		if equal(t, name+": spans", len(got), 2); len(got) == 2 {
			equal(t, name, got[0], got[1])
		}
	}
}

func captureElsewhere() bridge.Stack { return bridge.CaptureStack() }

func TestOptionsMix(t *testing.T) {
	base, replica := time.Now().Add(-time.Minute), marker.Database.Sub("replica")
	eachWayOut(t, func(ctx context.Context, _ func()) {
		query.Mark(ctx, queryFields{}, bridge.Named("between"), bridge.Between(base, base.Add(5)), bridge.In(replica),
			bridge.OnTrack("GPU"), bridge.Window("tenant 7"), bridge.WithStack(captureElsewhere()))
		bridge.Mark(ctx, "since", bridge.Since(base.Add(10)), bridge.StackHere(),
			bridge.OnTrack("GPU"), bridge.OnThread(marker.Thread{ID: 1 << 40}))
		query.Mark(ctx, queryFields{Text: "kept", Rows: 1},
			bridge.Named("keyed"), bridge.AsStart(), bridge.Key("k"), bridge.At(base.Add(20)))
		var wg sync.WaitGroup
		wg.Go(func() {
			query.Mark(ctx, queryFields{Rows: 9},
				bridge.Named("keyed"), bridge.AsEnd(), bridge.Key("k"), bridge.At(base.Add(30)))
		})
		wg.Wait()
		tick.Instant(ctx, struct{}{}, bridge.Between(base.Add(40), base.Add(50)))
	}, func(t *testing.T, spans []spantest.Span) {
		equal(t, "spans", outline(spans), []string{
			"request +tick", "request > between", "request > keyed", "request > since",
		})
		details := func(name string, keys ...string) (values []string) {
			s := one(t, spans, name)
			for _, key := range keys {
				first, _, _ := strings.Cut(s.Attr(key), "\n")
				values = append(values, strings.TrimPrefix(first, "github.com/spanmark/spanmark/bridge_test."))
			}
			return append(values, s.StartTimestamp().AsTime().Sub(base).String())
		}
		between := details("between",
			marker.KeyCategory, marker.KeySubcategory, marker.KeyThreadName, marker.KeyWindow, marker.KeyStack)
		equal(t, "between", between, []string{"Database", "replica", "GPU", "tenant 7", "captureElsewhere", "0s"})
		since := details("since", marker.KeyThreadID, marker.KeyThreadName, marker.KeyStack)
		equal(t, "since", since, []string{"1099511627776", "", "TestOptionsMix.func1", "10ns"})
		equal(t, "keyed", details("keyed", "db.query.text", "db.response.returned_rows"), []string{"kept", "9", "20ns"})
		equal(t, "end of keyed", one(t, spans, "keyed").EndTimestamp().AsTime().Sub(base), 30)
		if end := one(t, spans, "since").EndTimestamp().AsTime(); end.Sub(base) < time.Minute-time.Millisecond {
			t.Errorf("since ends at %v, want now", end)
		}
	})
}

func TestStackHereStartsAtTheCallerOfEachFunction(t *testing.T) {
	rec, ctx, here := newRecorder(t), t.Context(), bridge.StackHere()
	tick.Instant(ctx, struct{}{}, here)
	tick.Mark(ctx, struct{}{}, here)
	bridge.Mark(ctx, "mark", here)
	bridge.Text(ctx, "text", "", here)
	tick.Begin(ctx, struct{}{}, here).End()
	bridge.Begin(ctx, "begin", here).End()
	_, started := tick.Start(ctx, struct{}{}, here)
	started.End()
	var stacks []string
	for _, s := range snapshot(t, rec) {
		stacks = append(stacks, s.Attr(marker.KeyStack))
		for _, e := range s.Events().All() {
			stacks = append(stacks, spantest.Attr(e.Attributes(), marker.KeyStack))
		}
	}
	stacks = slices.DeleteFunc(stacks, func(s string) bool {
		return !strings.HasPrefix(s, "github.com/spanmark/spanmark/bridge_test."+t.Name()+"\n")
	})
	equal(t, "stacks that start here", len(stacks), 7)
}

type (
	level  int8
	Origin struct{ Host string }
	every  struct {
		Origin
		Peer    Origin `marker:"peer"`
		On      bool
		Level   level
		Small   uint16
		Huge    uint64
		Share   float32       `marker:"share,percentage,graph=bar,title=Share of all"`
		Wait    time.Duration `marker:"wait,label"`
		When    time.Time
		Never   time.Time
		Raw     []byte
		Link    string   `marker:"url.full,url"`
		Skipped chan int `marker:"-"`
		private int32
	}
)

func TestATypeIsItsStruct(t *testing.T) {
	all := bridge.Define[every]("every", marker.NewCategory("Mine"))
	must(t, all.Err())
	eachWayOut(t, func(ctx context.Context, _ func()) {
		all.Begin(ctx, every{
			Origin{"a"}, Origin{"b\xff"}, true, -3, 65535, math.MaxUint64, 0.5,
			time.Second, time.Unix(1, 2), time.Time{}, []byte{1}, "http://x", nil, -9,
		}).End()
	}, func(t *testing.T, spans []spantest.Span) {
		s := one(t, spans, "every")
		s.Attributes().Remove(marker.KeyThreadID)
		equal(t, "attributes", s.Attributes().AsRaw(), map[string]any{
			"Host": "a", "peer.Host": "b\uFFFD", "On": true,
			"Level": int64(-3), "Small": int64(65535), "Huge": "18446744073709551615", "share": 0.5,
			"wait": int64(1e9), "When": int64(1e9 + 2), "Raw": []byte{1}, "url.full": "http://x", "private": int64(-9),
			"marker.category": "Mine", "marker.type": "every",
		})
		var schema marker.Schema
		must(t, json.Unmarshal([]byte(spantest.Attr(s.Scope.Scope().Attributes(), marker.KeySchema)), &schema))
		equal(t, "schema", schema.Fields[6:9], []marker.Field{
			{Key: "share", Label: "Share of all", Format: marker.FormatPercentage, Graph: marker.GraphBar},
			{Key: "wait", Format: marker.FormatDuration, InLabel: true}, {Key: "When", Format: marker.FormatTime},
		})
	})
}

func TestAnEventsSchemaTravelsWithIt(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	bridge.Counter.Instant(ctx, bridge.Sample{Value: 2}, bridge.Named("queue length"))
	span.End()
	must(t, rec.Shutdown(ctx))
	scope := b.Traces().ResourceSpans().At(0).ScopeSpans().At(1).Scope()
	equal(t, "schema", spantest.Attr(scope.Attributes(), marker.KeySchema),
		`{"type":"counter","fields":[{"key":"value","format":"decimal","inLabel":true,"graph":"line"}]}`)
}

func TestDefineNamesWhatItCannotRecord(t *testing.T) {
	type bad struct {
		Good   int `marker:"n"`
		Twice  int `marker:"n"`
		Nested struct{ Tags map[string]string }
		Count  int `marker:"count,url"`
	}
	rec := newRecorder(t)
	broken := bridge.Define[bad]("bad", marker.Other)
	reported := handled.Take()
	for _, want := range []string{
		`"bad"`,
		`field Twice: another field has the key "n"`,
		"field Nested.Tags: type map[string]string",
		`field Count: the tag option "url"`,
	} {
		if !strings.Contains(fmt.Sprint(broken.Err()), want) || !strings.Contains(reported, want) {
			t.Errorf("the error is %v, want %s in it", broken.Err(), want)
		}
	}
	broken.Begin(t.Context(), bad{Good: 5}).End()
	equal(t, "the good field", one(t, snapshot(t, rec), "bad").Attr("n"), "5")
	if err := bridge.Define[string]("plain", marker.Other).Err(); err == nil {
		t.Error("a string was taken for a struct")
	}
}

func TestCategoriesSwitchAtRunTime(t *testing.T) {
	rec := newRecorder(t)
	parent := marker.NewCategory("Switched")
	child := parent.Sub("child")
	typed := bridge.Define[struct{}]("typed", child)
	round := func(name string) {
		typed.Begin(t.Context(), struct{}{}, bridge.Named("child "+name)).End()
		bridge.Begin(t.Context(), "parent "+name, bridge.In(parent)).End()
	}
	child.SetEnabled(false)
	round("1")
	parent.SetEnabled(false)
	round("2")
	typed.Begin(t.Context(), struct{}{}).End()
	typed.Begin(t.Context(), struct{}{}, bridge.Named("moved"), bridge.In(marker.Other)).End()
	parent.SetEnabled(true)
	round("3")
	equal(t, "spans", outline(snapshot(t, rec)), []string{"child 3", "moved", "parent 1", "parent 3"})
}

func TestMarkersFindTheirRecorder(t *testing.T) {
	bridge.SetDefault(nil)
	var none context.Context
	for _, ctx := range []context.Context{none, t.Context()} {
		query.Instant(ctx, queryFields{})
		query.Begin(ctx, queryFields{}, bridge.StackHere()).EndWith(queryFields{})
		inner, q := query.Start(ctx, queryFields{})
		q.End()
		equal(t, "the context is unchanged", inner == ctx, true)
	}

	other, standard := newRecorder(t), newRecorder(t)
	ctx, span := other.TracerProvider().Tracer("test").Start(t.Context(), "span")
	bridge.Begin(context.WithoutCancel(ctx), "by span").End()
	span.End()
	bridge.Begin(t.Context(), "by default").End()
	bridge.Begin(t.Context(), "by option", bridge.To(other)).End()
	equal(t, "other", outline(snapshot(t, other)), []string{"by option", "span", "span > by span"})
	equal(t, "default", outline(snapshot(t, standard)), []string{"by default"})
}

func TestMarkersFollowTheSamplingOfAnySpan(t *testing.T) {
	rec := newRecorder(t)
	for _, sampler := range []sdktrace.Sampler{sdktrace.AlwaysSample(), sdktrace.NeverSample()} {
		ids := sdktrace.WithIDGenerator(new(recordertest.CountingIDs))
		sdk := sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler), ids)
		ctx, _ := sdk.Tracer("sdk").Start(t.Context(), "foreign")
		bridge.Begin(ctx, sampler.Description()).End()
	}
	spans := snapshot(t, rec)
	equal(t, "spans", outline(spans), []string{"AlwaysOnSampler"})
	equal(t, "parent", spans[0].ParentSpanID().String(), "0000000000000002")
}

func TestShutdownFlagsOpenIntervals(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	bridge.Begin(t.Context(), "stuck")
	bridge.Begin(t.Context(), "done").End()
	must(t, rec.Shutdown(t.Context()))
	equal(t, "spans", outline(b.Spans()), []string{"stuck (unfinished)", "stuck > done"})
	equal(t, "markers", rec.Stats().Markers, bridge.Counts{Recorded: 2, Exported: 2})
}

func TestMarkersOnCarriersAreCountedOnce(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	bridge.Mark(t.Context(), "alone")
	bridge.Mark(t.Context(), "ever", bridge.Since(time.Time{}), bridge.OnTrack("other"))
	must(t, rec.Shutdown(t.Context()))
	equal(t, "start", one(t, b.Spans(), "ever").StartTimestamp(), 0)
	equal(t, "markers", rec.Stats().Markers, bridge.Counts{Recorded: 2, Exported: 2})
}

func TestAnExportAndASnapshotGiveMarkersTheSameIDs(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	bridge.Begin(ctx, "begun").End()
	bridge.Mark(ctx, "past", bridge.Since(time.Now()))
	span.End()
	must(t, rec.Shutdown(ctx))
	ids := func(spans []spantest.Span) (list []string) {
		for _, s := range spans {
			list = append(list, s.Name()+s.SpanID().String())
		}
		return slices.Sorted(slices.Values(list))
	}
	equal(t, "ids", ids(snapshot(t, rec)), ids(b.Spans()))
	equal(t, "markers", rec.Stats().Markers, bridge.Counts{Recorded: 2, Exported: 2})
}
