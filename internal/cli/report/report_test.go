package report

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/testkit/pagetest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

const ms = time.Millisecond

func of(td ptrace.Traces, budgets ...slowphase.Budget) *Report {
	var b spantree.Builder
	b.Add(td)
	tree := b.Build()
	return New(tree, slowphase.New(slowphase.Settings{Budgets: budgets}).Judge(tree).Verdicts, Options{Traces: 5})
}

func check[T any](t *testing.T, want, got T) {
	t.Helper()
	ignore := cmpopts.IgnoreUnexported(Figures{}, Function{})
	if diff := cmp.Diff(want, got, ignore, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// typed returns spans of the service "app" that have the given attributes.
func typed(t *testing.T, attributes func(name string) map[string]any, spans ...tracegen.Span) ptrace.Traces {
	for i := range spans {
		spans[i].Service = "app"
	}
	td := tracegen.Trace(spans...)
	for _, s := range spantest.Spans(td) {
		if err := s.Attributes().FromRaw(attributes(s.Name())); err != nil {
			t.Fatal(err)
		}
	}
	return td
}

func span(name string, id, parent uint64, start, end int64) tracegen.Span {
	return tracegen.Span{Name: name, ID: id, Parent: parent, Start: start, End: end}
}

func addEvent(t *testing.T, td ptrace.Traces, at pcommon.Timestamp, attributes map[string]any) {
	e := spantest.Spans(td)[0].Events().AppendEmpty()
	e.SetTimestamp(at)
	if err := e.Attributes().FromRaw(attributes); err != nil {
		t.Fatal(err)
	}
}

// calls has a thread on which main calls fib twice, and one fib recurses through a helper.
func calls(t *testing.T) ptrace.Traces {
	return typed(t, func(name string) map[string]any {
		if name == "thread" {
			return map[string]any{"spanmark.synthetic": true}
		}
		return map[string]any{"marker.type": "function"}
	}, span("thread", 1, 0, 0, 1000), span("main", 2, 1, 0, 100), span("fib", 3, 2, 10, 60),
		span("helper", 4, 3, 20, 50), span("fib", 5, 4, 25, 45), span("fib", 6, 2, 70, 80))
}

// classes has two unnamed loaders define Plugin, and one of them ask bootstrap for List.
func classes(t *testing.T) ptrace.Traces {
	load := func(class, definer, asked string) map[string]any {
		m := map[string]any{
			"marker.type":              "jdk.ClassLoad",
			"loadedClass":              class,
			"definingClassLoader.id":   definer,
			"initiatingClassLoader.id": asked,
		}
		if definer == "1" {
			m["definingClassLoader.name"] = "bootstrap"
		} else {
			m["definingClassLoader.type"], m["definingClassLoader.parent.id"] = "java.net.URLClassLoader", "1"
		}
		return m
	}
	td := typed(t, func(name string) map[string]any {
		return map[string]map[string]any{
			"load a": load("Plugin", "7", "7"),
			"load b": load("Plugin", "8", "8"),
			"ask":    load("List", "1", "7"),
			"define": load("List", "1", "1"),
		}[name]
	},
		span("load a", 1, 0, 0, 100), span("read jar", 2, 1, 0, 60), span("ask", 3, 2, 20, 50),
		span("define", 4, 3, 25, 45), span("load b", 5, 0, 200, 210),
	)
	for _, class := range []string{"Plugin", "Generated"} {
		addEvent(t, td, 0, map[string]any{
			"marker.type": "jdk.ClassDefine", "definedClass": class, "definingClassLoader.id": "8",
		})
	}
	return td
}

func TestOperations(t *testing.T) {
	// The three roots last 400 ms together.
	check(t, []Operation{
		{
			Name{"payments", "charge card"},
			Figures{2, 1, 160 * ms, 160 * ms, 40 * ms, 120 * ms, 120 * ms, 120 * ms, 160 * ms, 0.4, nil},
		},
		{
			Name{"inventory", "lock table"},
			Figures{1, 0, 110 * ms, 110 * ms, 110 * ms, 110 * ms, 110 * ms, 110 * ms, 110 * ms, 0.275, nil},
		},
		{
			Name{"inventory", "SELECT stock"},
			Figures{5, 0, 80 * ms, 80 * ms, 10 * ms, 30 * ms, 30 * ms, 30 * ms, 80 * ms, 0.2, nil},
		},
		{
			Name{"frontend", "POST /checkout"},
			Figures{2, 1, 250 * ms, 30 * ms, 50 * ms, 200 * ms, 200 * ms, 200 * ms, 30 * ms, 0.075, nil},
		},
		{
			Name{"inventory", "export"},
			Figures{1, 0, 150 * ms, 10 * ms, 150 * ms, 150 * ms, 150 * ms, 150 * ms, 10 * ms, 0.025, nil},
		},
		{
			Name{"inventory", "shop.InventoryService/ReserveItems"},
			Figures{1, 0, 60 * ms, 10 * ms, 60 * ms, 60 * ms, 60 * ms, 60 * ms, 10 * ms, 0.025, nil},
		},
		{
			Name{"fraud", "注文を確認"},
			Figures{1, 0, 40 * ms, 40 * ms, 40 * ms, 40 * ms, 40 * ms, 40 * ms, 0, 0, nil},
		},
	}, of(tracegen.Shop()).Operations)
}

func TestPercentilesGoByNearestRank(t *testing.T) {
	var spans []tracegen.Span
	for i := range uint64(200) {
		spans = append(spans, span("op", i+1, 0, 0, int64(200-i)))
	}
	op := of(tracegen.Trace(spans...)).Operations[0]
	check(t, []time.Duration{100, 190, 198, 200}, []time.Duration{op.P50, op.P95, op.P99, op.Max})
}

func TestFunctionTotalsCountARecursionOnce(t *testing.T) {
	r := of(calls(t))
	check(t, []Function{
		{Name: Name{"app", "fib"}, Calls: 3, Self: 50, Total: 60, Callers: []Caller{{"main", 2, 60}, {"helper", 1, 0}}},
		{Name: Name{"app", "main"}, Calls: 1, Self: 40, Total: 100},
		{Name: Name{"app", "helper"}, Calls: 1, Self: 10, Total: 30, Callers: []Caller{{"fib", 1, 30}}},
	}, r.Functions)
	// The thread's idle time is no operation's.
	check(t, []float64{3, 0.5}, []float64{float64(len(r.Operations)), r.Operations[0].CriticalShare})
}

func TestATracersLatestTotalsReplaceItsSpans(t *testing.T) {
	td := calls(t)
	totals := func(at pcommon.Timestamp, function, caller string, calls, self, total int) {
		addEvent(t, td, at, map[string]any{
			"marker.type": "function totals", "code.function.name": function, "function.caller": caller,
			"function.calls": calls, "function.self": self, "function.total": total,
		})
	}
	totals(2, "fib", "main", 20, 300, 900)
	totals(1, "fib", "main", 10, 150, 450)
	totals(2, "fib", "fib", 500, 600, 0)
	totals(1, "cleared", "", 1, 1, 1)
	totals(2, "cleared", "", 0, 0, 0)
	check(t, []Function{
		{
			Name: Name{"app", "fib"}, Calls: 520, Self: 900, Total: 900,
			Callers: []Caller{{"main", 20, 900}, {"fib", 500, 0}},
		},
	}, of(td).Functions)
}

func TestClassLoadersAreInstancesAndShareNoTime(t *testing.T) {
	check(t, []ClassLoader{
		{
			Service: "app", ID: "7", Type: "java.net.URLClassLoader",
			ParentID: "1", Classes: 1, Delegated: 1, LoadTime: 70,
		},
		{Service: "app", ID: "1", Name: "bootstrap", Classes: 1, LoadTime: 30},
		{Service: "app", ID: "8", Type: "java.net.URLClassLoader", ParentID: "1", Classes: 2, LoadTime: 10},
	}, of(classes(t)).ClassLoaders)
}

func TestTheIDsShownTellTracesApart(t *testing.T) {
	td := tracegen.Trace(span("a", 1, 0, 0, 1), span("b", 2, 0, 0, 1), span("c", 3, 0, 0, 1))
	for i, id := range []pcommon.TraceID{{1, 2, 3, 4, 5, 0x60}, {1, 2, 3, 4, 5, 0x70}, {8: 0xab, 15: 0xcd}} {
		spantest.Spans(td)[i].SetTraceID(id)
	}
	text := pagetest.Write(t, 80, func(p *termpage.Page) error { return of(td).WriteText(p, 0) })
	for _, id := range []string{"01020304056", "01020304057", "ab000000000000cd"} {
		if !strings.Contains(text, "\n"+id+" ") {
			t.Errorf("%s is missing from:\n%s", id, text)
		}
	}
}

func TestRequestsRankBeforeThreadsAndCarriersNotAtAll(t *testing.T) {
	td := typed(t, func(name string) map[string]any {
		return map[string]any{"spanmark.synthetic": name == "thread" || name == "carrier"}
	},
		span("carrier", 1, 0, 0, 900), span("thread", 2, 0, 0, 500),
		span("pause", 3, 2, 0, 1), span("request", 4, 0, 0, 10))
	for i, id := range []byte{1, 2, 2, 3} {
		spantest.Spans(td)[i].SetTraceID(pcommon.TraceID{id})
	}
	var roots []string
	for _, trace := range of(td).SlowestTraces {
		roots = append(roots, trace.Name.Name)
	}
	check(t, []string{"request", "thread"}, roots)
}

func TestATrackIsNoTraceAndNoRequestWaitsForIt(t *testing.T) {
	build := func(spans ...tracegen.Span) *Report {
		td := typed(t, func(name string) map[string]any {
			return map[string]map[string]any{
				"Go runtime": {"spanmark.synthetic": true, "thread.id": -7},
				"goroutine":  {"spanmark.synthetic": true, "thread.id": 7},
				"counters":   {"spanmark.synthetic": true},
			}[name]
		}, spans...)
		for i, s := range spantest.Spans(td) {
			s.SetTraceID(pcommon.TraceID{byte(max(spans[i].Parent, spans[i].ID&^1))})
		}
		return of(td)
	}
	shares := func(r *Report) map[string]float64 {
		m := map[string]float64{}
		for _, op := range r.Operations {
			m[op.Name.Name] = op.CriticalShare
		}
		return m
	}
	runtime, mark := span("Go runtime", 2, 0, 0, 900), span("GC mark", 3, 2, 0, 800)
	r := build(runtime, mark, span("goroutine", 4, 0, 0, 900), span("flush", 5, 4, 0, 10),
		span("request", 6, 0, 0, 30), span("counters", 8, 0, 0, 900))
	check(t, map[string]float64{"request": 0.75, "flush": 0.25, "GC mark": 0}, shares(r))
	text := pagetest.Write(t, 100, func(p *termpage.Page) error { return r.WriteText(p, 0) })
	if !strings.Contains(text, " · 1 trace and 2 tracks · ") {
		t.Error(text)
	}

	alone := build(runtime, mark)
	check(t, map[string]float64{"GC mark": 1}, shares(alone))
	check(t, [2]int{0, 1}, [2]int{alone.Summary.Traces, alone.Summary.Tracks})
}

func TestGolden(t *testing.T) {
	budget := slowphase.Budget{Name: "POST *", Limit: 45 * ms}
	for name, td := range map[string]ptrace.Traces{"shop": tracegen.Shop(), "calls": calls(t), "classes": classes(t)} {
		r := of(td, budget)
		write := func(p *termpage.Page) error { return r.WriteText(p, 6) }
		if name == "shop" {
			pagetest.GoldenPages(t, name, write)
		} else {
			pagetest.Golden(t, name+".txt", pagetest.Write(t, 100, write))
			r.Operations, r.SlowestTraces = nil, nil
		}
		var text strings.Builder
		if err := r.WriteJSON(&text); err != nil {
			t.Fatal(err)
		}
		pagetest.Golden(t, name+".json", text.String())
	}
}

func TestDeepAndWideTraces(t *testing.T) {
	const n = 100_000
	function := func(string) map[string]any { return map[string]any{"marker.type": "function"} }
	const whole = 2 * n * time.Microsecond
	callers := []Caller{{"step", n - 1, 0}}
	check(t, []Function{{Name: Name{"app", "step"}, Calls: n, Self: whole, Total: whole, Callers: callers}},
		of(typed(t, function, tracegen.Chain(n)...)).Functions)
	// The root runs alone for its first and last microsecond.
	check(t, whole-2*time.Microsecond, of(tracegen.Trace(tracegen.Siblings(n)...)).Operations[0].Critical)
}

func TestHostileTracesFitAnyPageAndGiveNoNegativeSums(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		r := of(tracegen.Hostile(t), slowphase.Budget{Name: "*", Limit: 1})
		width := rapid.IntRange(termpage.MinWidth, 200).Draw(t, "width")
		pagetest.Write(t, width, func(p *termpage.Page) error { return r.WriteText(p, 0) })
		if err := r.WriteJSON(io.Discard); err != nil {
			t.Fatal(err)
		}
		for _, op := range r.Operations {
			if op.Critical < 0 || op.Self < op.Critical || op.Total < op.Self || op.CriticalShare > 1 {
				t.Fatalf("%+v", op)
			}
		}
	})
}
