package export_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

type plainFields struct {
	Text  string  `marker:"text"`
	Count int     `marker:"count"`
	Size  uint64  `marker:"size"`
	Share float64 `marker:"share"`
	On    bool    `marker:"on"`
	Raw   []byte  `marker:"raw"`
}

type oddFields struct {
	Category string    `marker:"marker.category"`
	When     time.Time `marker:"when"`
}

var (
	plain  = bridge.Define[plainFields]("plain", marker.Database.Sub("replica"))
	queued = bridge.Define[plainFields]("queued", marker.Queue)
	odd    = bridge.Define[oddFields]("odd", marker.Other)
)

var (
	texts       = rapid.SampledFrom([]string{"", "a", "é", "bad \xff", strings.Repeat("long ", 40)})
	plainValues = rapid.Custom(func(t *rapid.T) plainFields {
		return plainFields{
			Text: texts.Draw(t, "text"), Count: rapid.IntRange(-1, 1).Draw(t, "count"),
			Size:  rapid.SampledFrom([]uint64{0, 7, math.MaxUint64}).Draw(t, "size"),
			Share: rapid.SampledFrom([]float64{0, 0.5, math.NaN()}).Draw(t, "share"),
			On:    rapid.Bool().Draw(t, "on"), Raw: []byte(texts.Draw(t, "raw")),
		}
	})
	// Most options leave a marker to the shortcut.
	markerOptions = rapid.SampledFrom([]bridge.MarkerOption{
		{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, bridge.Named("named"), bridge.Named("bad \xff"),
		bridge.In(marker.Cache), bridge.In(marker.Queue), bridge.Async(), bridge.OnThread(marker.Thread{ID: 7}),
		bridge.OnThread(marker.Thread{}), bridge.Key("key"), bridge.Window("tab"), bridge.OnTrack("track"),
	})
)

// A program records markers under one span, at times from a small set so that many are equal.
type program struct {
	*rapid.T
	ctx  context.Context
	open []bridge.Interval[plainFields]
}

func (p *program) step() {
	at := func(label string) time.Time { return time.Unix(1, int64(rapid.IntRange(0, 12).Draw(p.T, label))) }
	fields, option := plainValues.Draw(p.T, "fields"), markerOptions.Draw(p.T, "option")
	kind := rapid.SampledFrom([]*bridge.Type[plainFields]{plain, plain, plain, queued}).Draw(p.T, "type")
	time.Sleep(time.Duration(rapid.IntRange(0, 2).Draw(p.T, "pause")))
	switch step := rapid.IntRange(0, 20).Draw(p.T, "step"); {
	case step < 4:
		kind.Instant(p.ctx, fields, option)
	case step < 6:
		kind.Instant(p.ctx, fields, option, bridge.At(at("time")))
	case step < 9:
		kind.Mark(p.ctx, fields, option, bridge.Between(at("start"), at("end")))
	case step < 10:
		bridge.Mark(p.ctx, "untyped", option, bridge.Since(time.Now()))
	case step < 15:
		p.open = append(p.open, kind.Begin(p.ctx, fields, option))
	case step == 20:
		odd.Instant(p.ctx, oddFields{Category: fields.Text})
	case len(p.open) > 0:
		p.open[len(p.open)-1].EndWith(fields)
		p.open = p.open[:len(p.open)-1]
	}
}

// The spans of a snapshot all come from the mapper.
func TestTheShortcutGivesTheMappersSpans(t *testing.T) {
	tracegen.Check(t, func(rt *rapid.T) {
		synctest.Test(t, func(t *testing.T) {
			var b recordertest.Backend
			rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithBufferSize(1<<20))
			for range rapid.IntRange(1, 10).Draw(rt, "spans") {
				ctx, _ := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
				p := program{T: rt, ctx: ctx}
				for range rapid.IntRange(0, 8).Draw(rt, "steps") {
					p.step()
				}
				for _, interval := range p.open {
					interval.End()
				}
				trace.SpanFromContext(ctx).End()
			}
			must(t, rec.Shutdown(t.Context()))
			want := inputtest.Written(t, rec.Snapshot)
			if diff := cmp.Diff(describe(want), describe(b.Spans())); diff != "" {
				rt.Errorf("-mapper +shortcut:\n%s", diff)
			}
			if c := rec.Stats().Markers; c.Exported != c.Recorded {
				rt.Errorf("counted %+v", c)
			}
		})
	})
}

// describe returns all that each span says, in its order, by the span's id.
func describe(spans []spantest.Span) map[string][]string {
	all := map[string][]string{}
	for _, s := range spans {
		lines := []string{fmt.Sprint(s.TraceID(), s.ParentSpanID(), s.Name(), s.Kind(), s.Flags(), s.Status().Code(),
			s.StartTimestamp(), s.EndTimestamp(), s.Scope.Scope().Name(), s.Scope.Scope().Attributes().AsRaw())}
		for key, value := range s.Attributes().All() {
			lines = append(lines, fmt.Sprint(key, value.Type(), value.AsString()))
		}
		for _, e := range s.Events().All() {
			lines = append(lines, fmt.Sprint("event ", e.Name(), e.Timestamp()))
			for key, value := range e.Attributes().All() {
				lines = append(lines, fmt.Sprint(key, value.Type(), value.AsString()))
			}
		}
		all[s.SpanID().String()] = lines
	}
	return all
}

func TestAnIntervalThatIsRecordedAfterItsSpanStillHoldsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		rec := start(t, bridge.WithOTLP(&b))
		began := time.Now()
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
		pass(time.Millisecond)
		bridge.Begin(ctx, "inner").End()
		span.End()
		pass(1500 * time.Millisecond)
		bridge.Mark(ctx, "outer", bridge.Since(began))
		pass(10 * time.Second)
		inner, outer := spantest.Named(b.Spans(), "inner")[0], spantest.Named(b.Spans(), "outer")[0]
		equal(t, "the inner one's parent", inner.ParentSpanID(), outer.SpanID())
	})
}

func TestTheMarkersOfTwoSpansWithOneKeyStayApart(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	traces := []trace.TraceID{{0: 1, 15: 7}, {0: 2, 15: 7}}
	for range 2 {
		for _, id := range traces {
			parent := trace.SpanContextConfig{TraceID: id, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled}
			bridge.Begin(trace.ContextWithSpanContext(t.Context(), trace.NewSpanContext(parent)), id.String()).End()
		}
	}
	must(t, rec.ForceFlush(t.Context()))
	equal(t, "spans", len(b.Spans()), 4)
	for _, s := range b.Spans() {
		equal(t, "a span's trace", s.TraceID().String(), s.Name())
	}
}

func TestAnIntervalThatOutlastsItsSpanKeepsItsInstants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b recordertest.Backend
		rec := start(t, bridge.WithOTLP(&b))
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
		interval := bridge.Begin(ctx, "cleanup")
		pass(time.Millisecond)
		bridge.Mark(ctx, "step")
		span.End()
		pass(10 * time.Second)
		interval.End()
		pass(10 * time.Second)
		equal(t, "spans", names(b.Spans()), map[string]int{"request": 1, "cleanup": 1})
		equal(t, "the interval's events", spantest.Named(b.Spans(), "cleanup")[0].Events().Len(), 1)
	})
}

func TestAnIntervalWhoseEndWaitsForRoomKeepsItsInstants(t *testing.T) {
	const goroutines, each = 32, 500
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithBlocking(), bridge.WithBufferSize(256<<10))
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for range each {
				ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
				interval := bridge.Begin(ctx, "cleanup")
				bridge.Mark(ctx, "step")
				span.End()
				interval.End()
			}
		})
	}
	all.Wait()
	must(t, rec.Shutdown(t.Context()))
	byEvents := map[string]int{}
	for _, s := range b.Spans() {
		byEvents[fmt.Sprint(s.Name(), " ", s.Events().Len())]++
	}
	equal(t, "spans by their events", byEvents,
		map[string]int{"request 0": goroutines * each, "cleanup 1": goroutines * each})
}
