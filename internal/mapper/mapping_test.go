package mapper_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

func TestNestingAndPairing(t *testing.T) {
	for name, c := range map[string]struct {
		marks []mark
		want  string
	}{
		"the smallest container is the parent": {
			[]mark{interval("c", 3, 4), interval("a", 0, 10), interval("b", 2, 8)}, "<main>(a(b(c)))",
		},
		"intervals that only overlap are siblings": {
			[]mark{interval("a", 0, 5), interval("b", 3, 8)}, "<main>(a b)",
		},
		"of overlapping containers the smallest wins, not the latest": {
			[]mark{interval("a", 0, 10), interval("b", 5, 100), interval("c", 6, 8)}, "<main>(a(c) b)",
		},
		"of equal intervals the later is the outer": {
			[]mark{interval("inner", 1, 2), interval("outer", 1, 2)}, "<main>(outer(inner))",
		},
		"threads do not nest in each other": {
			[]mark{interval("a", 0, 10), interval("b", 1, 2).on(-2)}, "<main>(a) <thread -2>(b)",
		},
		"processes do not nest in each other": {
			[]mark{interval("a", 0, 10), interval("b", 1, 2).in(other)}, "<main>(a) <main>(b)",
		},
		"only markers under the same span nest": {
			[]mark{interval("a", 0, 10), interval("b", 1, 5).underSpan(), interval("c", 2, 3).underSpan()},
			"<main>(a) ^b(c)",
		},
		"an asynchronous interval is a child but no parent": {
			[]mark{interval("a", 0, 10), interval("net", 1, 9).async(), interval("b", 2, 3), instant("i", 5)},
			"<main>(a(*i net b))",
		},
		"an instant goes on the smallest container, edges included": {
			[]mark{interval("a", 0, 10), interval("b", 2, 4), instant("i", 2), instant("j", 4), instant("k", 5)},
			"<main>(a(*k b(*i *j)))",
		},
		"a top-level instant goes on the thread's root": {
			[]mark{instant("i", 0), interval("a", 1, 2)}, "<main>(*i a)",
		},
		"an instant whose parent is missing goes on a carrier": {
			[]mark{instant("i", 1).underSpan()}, "^<i>(*i)",
		},
		"starts pair by name, last in, first out": {
			[]mark{begin("a", 0), begin("b", 1), begin("a", 2), finish("a", 3), finish("b", 4), finish("a", 5)},
			"<main>(a(b(a)))",
		},
		"keyed pairs cross threads, and contain nothing": {
			[]mark{begin("job", 0).keyed("1"), interval("a", 1, 2), finish("job", 3).keyed("1").on(2)}, "<main>(job a)",
		},
		"an end that came first pairs with a start of the same time": {
			[]mark{finish("a", 1), begin("a", 1)}, "<main>(a)",
		},
		"a marker can name another as its parent": {
			[]mark{
				interval("slice", 1, 2).childOf(7).on(2), instant("i", 3).childOf(7),
				interval("gc", 0, 9).async().id(7),
			},
			"<main>(gc(*i slice))",
		},
		"a parent that is nowhere leaves containment": {
			[]mark{interval("a", 0, 9), interval("b", 1, 2).childOf(7)}, "<main>(a(b))",
		},
		"a cycle of parents is cut": {
			[]mark{interval("a", 0, 9).id(1).childOf(2), interval("b", 1, 2).id(2).childOf(1)}, "<main>(b(a))",
		},
		"the root of a trace stays one, and contains": {
			[]mark{interval("a", 0, 9), interval("root", 1, 5).inTrace(), interval("b", 2, 3)}, "<main>(a) root(b)",
		},
	} {
		t.Run(name, func(t *testing.T) { mapFile(t, "", c.marks...).want(t, c.want) })
	}
}

func TestKeysPairAcrossEachOther(t *testing.T) {
	f := mapFile(
		t,
		"",
		begin("job", 0).keyed("x"),
		begin("job", 1).keyed("y"),
		finish("job", 2).keyed("x"),
		finish("job", 5).keyed("y"),
	)
	got := map[string]string{}
	for _, s := range spantest.Named(f.spans(), "job") {
		got[s.Attr(marker.KeyPair)] = times(s)
	}
	equal(t, "times by key", got, map[string]string{"x": "0-2", "y": "1-5"})
}

func TestAPairIsTheStartWithTheEndsFields(t *testing.T) {
	start := begin("job", 1).keyed("k").id(9).with(attribute.Int("rows", 0), attribute.String("table", "users"))
	start.Category, start.Stack = "Database", "f"
	end := finish("job", 4).keyed("k").id(10).on(2).with(attribute.Int("rows", 3))
	end.Category, end.Stack = "Other", "g"
	span := mapFile(t, "", start, end).one(t, "job")
	equal(t, "id", span.SpanID(), pcommon.SpanID{9})
	equal(t, "attributes", span.Attributes().AsRaw(), map[string]any{
		"rows": int64(3), "table": "users", "marker.key": "k",
		"marker.category": "Database", "code.stacktrace": "f", "thread.id": int64(1), "thread.name": "main",
	})
}

func TestHalvesTakeTheTimesKnownAndAreFlagged(t *testing.T) {
	f := mapFile(
		t,
		"",
		interval("a", 2, 3),
		finish("early", 4),
		begin("hung", 5),
		interval("b", 6, 7),
		instant("i", 20).on(2),
	)
	f.want(t, "<main>(early(a) hung(b)) <thread 2>(*i)")
	early, hung := f.one(t, "early"), f.one(t, "hung")
	equal(t, "early", times(early)+" "+early.Attr(marker.KeyStartUnknown), "2-4 true")
	equal(t, "hung", times(hung)+" "+hung.Attr(marker.KeyUnfinished), "5-20 true")
	equal(t, "root", times(f.one(t, "main")), "2-20")
}

func TestOnlyGuessedTimesAreStretched(t *testing.T) {
	f := mapFile(t, "", interval("real", 1, 1), instant("i", 2).on(2), finish("end", 3).on(3), begin("start", 4).on(4))
	timesByName := map[string]string{"real": "1-1", "thread 2": "2-2.001", "end": "2.999-3", "start": "4-4.001"}
	for name, want := range timesByName {
		equal(t, name, times(f.one(t, name)), want)
	}
}

func TestAReversedIntervalIsCounted(t *testing.T) {
	f := mapFile(t, "", interval("a", 5, 2))
	equal(t, "times", times(f.one(t, "a")), "5-5")
	equal(t, "reversed", f.Stats().Reversed, 1)
}

func TestFieldsBecomePortableAttributes(t *testing.T) {
	m := interval("a\xff", 0, 1).with(
		attribute.Int(
			"n",
			-3,
		),
		attribute.Bool("b", true),
		attribute.Float64("f", 1.5),
		attribute.String("s\xff", "x\xffy"),
		attribute.Float64("nan", math.NaN()),
		attribute.Float64Slice("fs", []float64{1, math.Inf(-1)}),
		attribute.ByteSlice("bytes", []byte{0xff}),
		attribute.KeyValue{Key: "empty"},
		attribute.Map("o", attribute.Int("a", 1), attribute.Map("p", attribute.StringSlice("q", []string{"\xff"}))),
	)
	m.Category, m.Subcategory, m.Window, m.Stack = "c\xff", "sub", "tab 1", "f\xff"
	equal(t, "attributes", mapFile(t, "", m).one(t, "a\uFFFD").Attributes().AsRaw(), map[string]any{
		"n": int64(-3), "b": true, "f": 1.5, "s\uFFFD": "x\uFFFDy", "nan": "NaN", "fs": []any{1.0, "-Infinity"},
		"bytes": []byte{0xff}, "empty": nil, "o.a": int64(1), "o.p.q": []any{"\uFFFD"},
		"marker.category": "c\uFFFD", "marker.subcategory": "sub", "marker.window.id": "tab 1",
		"code.stacktrace": "f\uFFFD", "thread.id": int64(1), "thread.name": "main",
	})
}

func TestAnObjectUnderAHugeKeyStaysWhole(t *testing.T) {
	key := strings.Repeat("k", 1000)
	span := mapFile(t, "", interval("a", 0, 1).with(attribute.Map(key, attribute.Int("x", 1)))).one(t, "a")
	equal(t, "value", span.Attr(key), `{"x":1}`)
}

func schemasOf(t *testing.T, batches ...ptrace.Traces) map[string]marker.Schema {
	found := map[string]marker.Schema{}
	for _, td := range batches {
		for _, rs := range td.ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				if text := spantest.Attr(ss.Scope().Attributes(), marker.KeySchema); text != "" {
					var s marker.Schema
					must(t, json.Unmarshal([]byte(text), &s))
					found[ss.Scope().Name()] = s
				}
			}
		}
	}
	return found
}

var (
	queryType = &marker.Schema{Type: "query", Fields: []marker.Field{{Key: "sql", InLabel: true}}}
	heapType  = &marker.Schema{Type: "heap", Fields: []marker.Field{{Key: "bytes", Graph: marker.GraphLine}}}
)

func TestSchemasTravelWithSpansAndEvents(t *testing.T) {
	f := mapFile(t, "", interval("q", 0, 2).typed(queryType), instant("h", 1).typed(heapType))
	span := f.one(t, "q")
	equal(t, "scope", span.Scope.Scope().Name(), "query")
	equal(
		t,
		"types",
		span.Attr(marker.KeyType)+" "+spantest.Attr(span.Events().At(0).Attributes(), marker.KeyType),
		"query heap",
	)
	equal(t, "schemas", schemasOf(t, f.batches...), map[string]marker.Schema{"query": *queryType, "heap": *heapType})
}

func TestLinksLeadToSpansAndToTheHoldersOfEvents(t *testing.T) {
	from := interval("from", 0, 1)
	from.Links = []marker.Link{
		{ID: trace.SpanID{1}, Attributes: []attribute.KeyValue{attribute.String("why", "redirect")}},
		{ID: trace.SpanID{2}}, {ID: trace.SpanID{3}}, {Trace: theTrace, ID: theSpan},
	}
	f := mapFile(
		t,
		"",
		from,
		interval("to", 2, 3).id(1).in(other),
		interval("holder", 4, 6).on(2),
		instant("i", 5).id(2).on(2),
	)
	links := f.one(t, "from").Links()
	want := []spanRef{refOf(f.one(t, "to").Span), refOf(f.one(t, "holder").Span), {theTrace, theSpan}}
	equal(t, "links, dead links", [2]int{links.Len(), int(f.Stats().DeadLinks)}, [2]int{3, 1})
	for i, link := range links.All() {
		equal(t, "link is right", spanRef{trace.TraceID(link.TraceID()), trace.SpanID(link.SpanID())} == want[i], true)
	}
	equal(t, "attribute", spantest.Attr(links.At(0).Attributes(), "why"), "redirect")
}

func spansPerTrace(spans []spantest.Span) map[pcommon.TraceID]int {
	sizes := map[pcommon.TraceID]int{}
	for _, s := range spans {
		sizes[s.TraceID()]++
	}
	return sizes
}

func TestAThreadsTraceIsSplitBetweenTopLevelIntervals(t *testing.T) {
	var marks []mark
	for i := range int64(2000) {
		marks = append(
			marks,
			interval("top", 10*i, 10*i+9),
			interval("a", 10*i+1, 10*i+2),
			interval("b", 10*i+3, 10*i+4),
		)
	}
	f := mapFile(t, "", marks...)
	sizes, roots := spansPerTrace(f.spans()), spantest.Named(f.spans(), "main")
	equal(t, "traces, roots", [2]int{len(sizes), len(roots)}, [2]int{2, 2})
	equal(t, "spans", [2]int{sizes[roots[0].TraceID()], sizes[roots[1].TraceID()]}, [2]int{1 + 5001, 1 + 999})
	equal(t, "a parent is missing", strings.Contains(f.outline(), "^"), false)
}

func TestARuleChoosesWhatATraceIs(t *testing.T) {
	marks := []mark{interval("a", 0, 3), interval("b", 1, 2), interval("c", 4, 5), instant("i", 6)}
	f := mapFile(t, "[{trace: interval}]", marks...)
	f.want(t, "a(b) c <i>(*i)")
	equal(t, "traces", len(spansPerTrace(f.spans())), 3)

	s := newStreamRig(mapper.StreamOptions{Rules: rulesOf(t, "[{trace: thread}]")})
	for _, m := range marks {
		s.add(m)
		s.after(rigWait * 2 / 3)
	}
	s.after(rigMaxOpen)
	s.want(t, "<main>(*i a(b) c)")
	s.close(t)
}

func TestInstantsReachOrdinarySpansInAnyOrder(t *testing.T) {
	f := newFileRig(mapper.FileOptions{}, holdSpans)
	f.add(t, instant("before", 1).underSpan().typed(heapType))
	must(t, f.AddTraces(requestSpan()))
	f.add(t, instant("inside", 4).underSpan(), interval("a", 3, 5).underSpan(), begin("hung", 8).underSpan())
	must(t, f.AddTraces(encode(instant("after", 6).underSpan().on(2))))
	f.finish(t).want(t, "request(*before *after a(*inside) hung)")
	equal(t, "hung", times(f.one(t, "hung")), "8-100")
	equal(t, "schemas", schemasOf(t, f.batches[0]), map[string]marker.Schema{"heap": *heapType})
}

func TestAFileWithoutMarkersIsNotHeld(t *testing.T) {
	f := newFileRig(mapper.FileOptions{})
	must(t, f.AddTraces(requestSpan()))
	f.want(t, "request")
}

func TestTheChildrenOfADroppedIntervalGoToItsParent(t *testing.T) {
	f := newFileRig(mapper.FileOptions{Rules: rulesOf(t, "[{match: {name: noise}, drop: true}]")}, holdSpans)
	must(t, f.AddTraces(requestSpan()))
	f.add(t,
		interval("early", 2, 3).inTrace().childOf(2),
		begin("noise", 1).inTrace().childOf(1).id(2), finish("noise", 8).inTrace().childOf(1),
		interval("noise", 0, 9).underSpan().id(1),
		instant("i", 4).inTrace().childOf(2), interval("late", 5, 6).inTrace().childOf(1),
	)
	f.finish(t).want(t, "request(*i early late)")
}

func TestEventsThatDoNotFitGoOnCarriersInBoundedBatches(t *testing.T) {
	f := newFileRig(mapper.FileOptions{}, holdSpans)
	must(t, f.AddTraces(requestSpan()))
	f.add(t, interval("a", 0, 1000))
	text := attribute.String("text", strings.Repeat("x", 100<<10))
	for i := range int64(50) {
		f.add(t, instant("i", i).with(text), instant("j", i).with(text).underSpan())
	}
	f.finish(t)
	equal(t, "events", f.Stats().Events, 100)
	for _, td := range f.batches {
		if size := len(protobuf(t, td)); size >= 4<<20 {
			t.Errorf("a batch has %d bytes, which gRPC refuses", size)
		}
	}
	for _, carrier := range spantest.Named(f.spans(), "i") {
		equal(t, "a carrier's parent", carrier.ParentSpanID(), f.one(t, "a").SpanID())
	}
}

func TestDeepChainsAndWideOverlaps(t *testing.T) {
	const n = 20_000
	id := func(i int64) trace.SpanID { return mapper.Digest(i + 1).SpanID() }
	for name, c := range map[string]struct {
		mark    func(i int64) mark
		parents int
	}{
		"contained":    {func(i int64) mark { return interval("a", i, 2*n-i) }, n + 1},
		"never ending": {func(i int64) mark { return begin("a", i) }, n + 1},
		"overlapping":  {func(i int64) mark { return interval("a", i, n+2*i) }, 1 + n/mapper.MaxThreadSpans},
		"named": {func(i int64) mark {
			m := interval("a", i, i)
			m.ID, m.Parent = id(i), id(i+1)
			return m
		}, n + 1},
	} {
		f := newFileRig(mapper.FileOptions{})
		for i := range int64(n) {
			f.add(t, c.mark(i))
		}
		parents := map[pcommon.SpanID]bool{}
		for _, s := range f.finish(t).spans() {
			parents[s.ParentSpanID()] = true
		}
		equal(t, name+": distinct parents", len(parents), c.parents)
	}
}

func TestAFileRefusesByName(t *testing.T) {
	for setting, m := range map[string]mark{
		mapper.OptionMaxMarkers:       instant("i", 0),
		mapper.OptionMaxOpenIntervals: begin("a", 0),
	} {
		f := newFileRig(mapper.FileOptions{MaxMarkers: 3, MaxOpenIntervals: 1})
		f.add(t, m)
		if m.Phase == marker.Instant {
			f.add(t, m, m)
		}
		var limit *mapper.FullError
		if err := f.Add(m.marker()); !errors.As(err, &limit) || !strings.Contains(err.Error(), "raise "+setting) {
			t.Errorf("error is %v, want a mapper.FullError that names %s", err, setting)
		}
	}
}

func TestAFileStopsAtTheFirstErrorOfEmit(t *testing.T) {
	full, calls := errors.New("disk full"), 0
	f := pdatamap.NewFile(pdatamap.FileOptions{}, otlpdata.Decoding(func(ptrace.Traces) error {
		calls++
		return full
	}))
	for i := range int64(20_000) {
		must(t, f.Add(interval("a", i, i).marker()))
	}
	if err := f.Finish(); !errors.Is(err, full) || calls != 1 {
		t.Errorf("Finish returned %v after %d calls, want %v after 1", err, calls, full)
	}
}
