package mapper_test

import (
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

// foreign returns a batch with one span as any SDK could send it.
func foreign(
	t *testing.T,
	name string,
	traceID, spanID byte,
	start, end int64,
	attrs map[string]any,
) (ptrace.Traces, ptrace.Span) {
	td := ptrace.NewTraces()
	ss := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty()
	ss.Scope().SetName("game")
	ss.Scope().SetVersion("1.2")
	span := ss.Spans().AppendEmpty()
	span.SetName(name)
	identify(span, spanRef{trace.TraceID{traceID}, trace.SpanID{spanID}})
	span.SetStartTimestamp(pcommon.Timestamp(ms(start)))
	span.SetEndTimestamp(pcommon.Timestamp(ms(end)))
	must(t, span.Attributes().FromRaw(attrs))
	return td, span
}

func TestAPairFromAnySDKKeepsWhatItsSpansHad(t *testing.T) {
	starts, start := foreign(
		t,
		"job",
		1,
		1,
		2,
		99,
		map[string]any{"marker.phase": "start", "marker.key": 7, "thread.id": 0},
	)
	start.SetKind(ptrace.SpanKindConsumer)
	start.TraceState().FromRaw("a=b")
	start.Links().AppendEmpty().SetTraceID(pcommon.TraceID{9})
	ends, end := foreign(t, "job", 2, 2, 0, 5, map[string]any{"marker.phase": "end", "marker.key": "7", "rows": 3})
	end.Status().SetCode(ptrace.StatusCodeError)
	end.Status().SetMessage("timeout")
	end.Events().AppendEmpty().SetName("exception")
	end.SetDroppedAttributesCount(2)

	s := newStreamRig(mapper.StreamOptions{})
	s.send(ends)
	s.send(starts)
	s.after(time.Second)
	s.want(t, "job(*exception)")
	got := s.one(t, "job")
	equal(
		t,
		"attributes",
		got.Attributes().AsRaw(),
		map[string]any{"marker.key": "7", "thread.id": int64(0), "rows": int64(3)},
	)
	equal(
		t,
		"the rest",
		[]any{
			times(got),
			got.TraceID(),
			got.SpanID(),
			got.Kind(),
			got.Status().Code(),
			got.Status().Message(),
			got.TraceState().AsRaw(),
			got.Links().Len(),
			got.DroppedAttributesCount(),
			got.Scope.Scope().Version(),
		},
		[]any{
			"2-5",
			pcommon.TraceID{1},
			pcommon.SpanID{1},
			ptrace.SpanKindConsumer,
			ptrace.StatusCodeError,
			"timeout",
			"a=b",
			1,
			uint32(2),
			"1.2",
		},
	)
}

func TestTopLevelIntervalsThatArriveInOneTraceGetTheirOwn(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	for i := range byte(3) {
		td, _ := foreign(t, "a", 1, i+1, int64(2*i), int64(2*i+1), map[string]any{"marker.phase": "interval"})
		s.send(td)
		s.after(time.Second)
	}
	equal(t, "traces", len(spansPerTrace(s.spans())), 3)
}

func TestAThreadIDOfAnyTypeTellsThreadsApart(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	for i, thread := range []string{"x", "y", "x"} {
		td, _ := foreign(
			t,
			thread,
			byte(i+1),
			byte(i+1),
			int64(i),
			int64(9-i),
			map[string]any{"marker.phase": "interval", "thread.id": thread},
		)
		s.send(td)
	}
	s.close(t)
	s.want(t, "x(x) y")
	equal(t, "thread.id", s.one(t, "y").Attr(marker.KeyThreadID), "y")
}

func TestAMalformedMarkerPassesUnchanged(t *testing.T) {
	for name, c := range map[string]struct {
		phase      any
		start, end int64
	}{
		"unknown phase":    {"begin", 0, 1},
		"phase not a text": {1, 0, 1},
		"reversed":         {"interval", 1, 0},
		"no time":          {"instant", -epoch / 1e6, 0},
	} {
		td, _ := foreign(t, "a", 1, 1, c.start, c.end, map[string]any{"marker.phase": c.phase})
		want := protobuf(t, td)
		s := newStreamRig(mapper.StreamOptions{})
		s.send(td)
		equal(t, name, protobuf(t, s.batches...), want)
		equal(t, name, s.Stats(), mapper.Stats{Malformed: 1})
	}
}

func TestASpanGainsTheInstantsOfItsOwnAndEarlierRequests(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.send(encode(instant("earlier", 0).underSpan().id(1), begin("a", 1).underSpan().id(2)))
	again := instant("same", 4).underSpan().id(5)
	s.send(
		withRequestSpan(encode(instant("inside", 2).underSpan().id(3), finish("a", 3).underSpan().id(4), again, again)),
	)
	s.want(t, "request(*earlier *same)")
	s.send(encode(again))
	s.close(t)
	s.want(t, "request(*earlier *same a(*inside))")
	equal(t, "repeats", s.Stats().Repeats, 2)
}

func TestAnAbortedRequestChangesNothing(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{})
	s.send(encode(instant("held", 0).underSpan().id(1)))
	td := withRequestSpan(encode(instant("same", 1).underSpan().id(2), interval("a", 2, 3).underSpan().id(3)))
	stats, bytes := s.Stats(), protobuf(t, td)
	pdatamap.Begin(s.Stream, td).Abort()
	equal(t, "stats", s.Stats(), stats)
	equal(t, "the batch", protobuf(t, td), bytes)
	s.send(td)
	s.close(t)
	s.want(t, "request(*held *same a)")
}

func TestRepeatsAreKnownWithinTheWindow(t *testing.T) {
	s := newStreamRig(mapper.StreamOptions{RepeatWindow: 2})
	for _, id := range []byte{1, 2, 1, 3, 4, 5, 1} {
		s.send(encode(interval("a", 0, 1).id(id)))
	}
	equal(t, "taken, repeats", [2]int64{s.Stats().Intervals, s.Stats().Repeats}, [2]int64{6, 1})
}

func TestWhatBelongsTogetherTravelsInOneTrace(t *testing.T) {
	route := func(m mark) pcommon.TraceID { return spantest.Spans(encode(m))[0].TraceID() }
	for name, c := range map[string]struct {
		a, b mark
		same bool
	}{
		"one thread":    {interval("a", 0, 1), begin("b", 2), true},
		"two threads":   {interval("a", 0, 1), interval("a", 0, 1).on(2), false},
		"two processes": {interval("a", 0, 1), interval("a", 0, 1).in(other), false},
		"one key":       {begin("a", 0).keyed("k"), finish("a", 1).keyed("k").on(2), true},
		"two keys":      {begin("a", 0).keyed("k"), begin("a", 0).keyed("l"), false},
		"one trace":     {begin("a", 0).inTrace(), instant("i", 1).underSpan().on(2), true},
	} {
		equal(t, name, route(c.a) == route(c.b), c.same)
	}
}

func TestMarkersMeanTheSameAfterOTLP(t *testing.T) {
	rich := interval(
		"rich",
		0,
		9,
	).typed(
		queryType,
	).id(
		1,
	).with(
		attribute.String("sql", "x"),
		attribute.Map("o", attribute.Int("a", 1)),
	)
	rich.Category, rich.Subcategory, rich.Window, rich.Stack = "c", "s", "w", "f\n\tf.go:1"
	rich.Links = []marker.Link{{Trace: theTrace, ID: theSpan}, {ID: trace.SpanID{5}}}
	start, end := begin("sync", 1).id(2), finish("sync", 4).id(3).on(2)
	start.Key, end.Key = "k", "k"
	marks := []mark{
		rich, start, end, instant("i", 2).id(4).typed(heapType), interval("net", 2, 8).async().id(5),
		interval("phase", 3, 4).childOf(5).id(6), interval("root", 5, 6).inTrace().id(7),
	}
	f := newFileRig(mapper.FileOptions{})
	must(t, f.AddTraces(encode(marks...)))
	direct := mapFile(t, "", marks...)
	f.finish(t).want(t, "<main>(rich(sync(*i) net(phase))) root")
	equal(t, "spans", describe(&f.output), describe(&direct.output))
	equal(t, "links", f.one(t, "rich").Links().Len(), 2)
	equal(t, "schemas", schemasOf(t, f.batches...), schemasOf(t, direct.batches...))
}

func TestHostileMarkerSpansAreAccountedFor(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Hostile(t)
		for span := range otlpdata.Spans(td) {
			span.Attributes().PutStr(marker.KeyPhase, marker.Phase(rapid.IntRange(0, 4).Draw(t, "phase")).String())
		}
		s, f := newStreamRig(mapper.StreamOptions{}), newFileRig(mapper.FileOptions{})
		s.send(td)
		s.Close()
		sent := int64(td.SpanCount())
		must(t, f.AddTraces(td))
		must(t, f.Finish())
		for out, stats := range map[*output]mapper.Stats{&s.output: s.Stats(), &f.output: f.Stats()} {
			equal(t, "held", stats.Held, mapper.Load{})
			equal(
				t,
				"spans taken",
				stats.Instants+stats.Intervals+stats.Starts+stats.Ends+stats.Repeats+stats.Malformed,
				sent,
			)
			equal(
				t,
				"markers out",
				stats.Spans+stats.Events,
				stats.Instants+stats.Intervals+stats.Paired+stats.Unfinished+stats.StartUnknown,
			)
			equal(t, "spans written", int64(len(out.spans())), stats.Spans+stats.Synthetic+stats.Malformed)
		}
	})
}
