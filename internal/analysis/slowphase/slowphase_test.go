package slowphase

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
	"github.com/spanmark/spanmark/marker"
)

func span(name string, id, parent uint64, start, end int64) tracegen.Span {
	return tracegen.Span{Service: "web", Name: name, ID: id, Parent: parent, Start: start, End: end}
}

func treeOf(td ptrace.Traces) *spantree.Tree {
	var b spantree.Builder
	b.Add(td)
	return b.Build()
}

func blames(s Settings, td ptrace.Traces) (all []Blame) {
	for _, v := range New(s).Judge(treeOf(td)).Verdicts {
		all = append(all, v.Blame)
	}
	return all
}

func TestVerdicts(t *testing.T) {
	request := span("request", 1, 0, 0, 100)
	for name, c := range map[string]struct {
		Settings
		spans []tracegen.Span
		want  []Blame
	}{
		"exactly on budget": {spans: []tracegen.Span{span("request", 1, 0, 0, 50)}},
		"own time": {
			spans: []tracegen.Span{request, span("query", 2, 1, 0, 30)},
			want:  []Blame{{Phase: Unattributed, Time: 70}},
		},
		"self time, not total time": {
			spans: []tracegen.Span{request, span("handler", 2, 1, 0, 100), span("query", 3, 2, 10, 70)},
			want:  []Blame{{Phase: "query", Time: 60}},
		},
		"a kind adds up under any parent": {
			spans: []tracegen.Span{
				request, span("render", 2, 1, 0, 70), span("query", 3, 2, 0, 25), span("query", 4, 1, 70, 100),
			},
			want: []Blame{{Phase: "query", Time: 55}},
		},
		"overlapping children are subtracted once": {
			spans: []tracegen.Span{request, span("a", 2, 1, 0, 40), span("b", 3, 1, 5, 40)},
			want:  []Blame{{Phase: Unattributed, Time: 60}},
		},
		"work that outlasts its ancestors is clipped": {
			spans: []tracegen.Span{
				request, span("query", 2, 1, 0, 80), span("upload", 3, 1, 80, 900), span("write", 4, 3, 90, 900),
			},
			want: []Blame{{Phase: "query", Time: 80}},
		},
		"background work gets only the time that no other child covers": {
			spans: []tracegen.Span{
				request, span("audit", 2, 1, 3, 900), span("write", 3, 2, 4, 800), span("query", 4, 1, 5, 98),
			},
			want: []Blame{{Phase: "query", Time: 93}},
		},
		"the same operation outside is not added": {
			spans: []tracegen.Span{
				span("job", 9, 0, 0, 900), span("query", 8, 9, 0, 900), span("request", 1, 9, 0, 100),
				span("query", 2, 1, 0, 30), span("render", 3, 1, 30, 100),
			},
			want: []Blame{{Phase: "render", Time: 70}},
		},
		"a runtime pause inside a step": {
			spans: []tracegen.Span{
				request, span("render", 2, 1, 0, 100),
				span("GC mark assist", 3, 2, 10, 40), span("GC mark assist", 4, 2, 50, 80),
			},
			want: []Blame{{Phase: "GC mark assist", Time: 60}},
		},
		"an excluded kind loses, and its children can win": {
			Settings: Settings{Exclude: []string{"sle*"}},
			spans:    []tracegen.Span{request, span("sleep", 2, 1, 0, 95), span("poll", 3, 2, 0, 10)},
			want:     []Blame{{Phase: "poll", Time: 10}},
		},
		"own time can be excluded": {
			Settings: Settings{Exclude: []string{Unattributed}},
			spans:    []tracegen.Span{request, span("query", 2, 1, 0, 30)},
			want:     []Blame{{Phase: "query", Time: 30}},
		},
		"a wait names the longest task below it": {
			Settings: Settings{Waits: []string{"join"}},
			spans: []tracegen.Span{
				request, span("join", 2, 1, 0, 50), span("a", 3, 2, 0, 20),
				span("join", 4, 1, 50, 90), span("b", 5, 4, 50, 85),
			},
			want: []Blame{{Phase: "join", Time: 90, Task: "b", TaskTime: 35}},
		},
		"or beside it": {
			Settings: Settings{Waits: []string{"join"}},
			spans: []tracegen.Span{
				request, span("before", 5, 1, 0, 40), span("join", 2, 1, 40, 100),
				span("a", 3, 1, 40, 60), span("b", 4, 1, 60, 90),
			},
			want: []Blame{{Phase: "join", Time: 60, Task: "b", TaskTime: 30}},
		},
		"kinds by a resource attribute": {
			Settings: Settings{KindBy: []string{"absent", "service.name"}},
			spans:    []tracegen.Span{request, span("a", 2, 1, 0, 30), span("b", 3, 1, 30, 60)},
			want:     []Blame{{Phase: "web", Time: 60}},
		},
		"the first budget that matches counts": {
			Settings: Settings{Budgets: []Budget{
				{Name: "*", Service: "db", Limit: 1},
				{Name: "req*", Service: "w*", Limit: 200},
			}},
			spans: []tracegen.Span{request},
		},
	} {
		c.Budgets = append(c.Budgets, Budget{Name: "request", Limit: 50})
		if diff := cmp.Diff(c.want, blames(c.Settings, tracegen.Trace(c.spans...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// byInstants is the definition: at each instant of top, every span that runs
// with all its ancestors and none of its children gets that instant. A child that
// outlives its parent counts only if no other child runs.
func byInstants(spans []tracegen.Span, top tracegen.Span) Blame {
	sums := map[string]time.Duration{}
	var visit func(s tracegen.Span, at int64)
	visit = func(s tracegen.Span, at int64) {
		var inside, outliving []tracegen.Span
		for _, child := range spans {
			switch {
			case child.Parent != s.ID || child.Start > at || at >= child.End:
			case child.End-s.End > (child.End-child.Start)/10:
				outliving = append(outliving, child)
			default:
				inside = append(inside, child)
			}
		}
		if len(inside) == 0 {
			inside = outliving
		}
		for _, child := range inside {
			visit(child, at)
		}
		leaf := len(inside) == 0
		if leaf && s == top {
			sums[Unattributed]++
		} else if leaf {
			sums[s.Name]++
		}
	}
	for at := top.Start; at < top.End; at++ {
		visit(top, at)
	}
	var b Blame
	for _, kind := range []string{"a", "b", "c", Unattributed} {
		if sums[kind] > b.Time {
			b = Blame{Phase: kind, Time: sums[kind]}
		}
	}
	return b
}

func TestNestedVerdictsMatchTheDefinition(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		spans := []tracegen.Span{span("a", 1, 0, 0, 40)}
		for i := range rapid.IntRange(1, 20).Draw(t, "spans") {
			parent := spans[i-rapid.IntRange(0, i).Draw(t, "parent")]
			start := parent.Start + rapid.Int64Range(-1, 8).Draw(t, "start")
			end := max(start, parent.End-rapid.Int64Range(-8, 8).Draw(t, "end"))
			name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
			spans = append(spans, span(name, uint64(i+2), parent.ID, start, end))
		}
		want, got := map[uint64]Blame{}, map[uint64]Blame{}
		for _, s := range spans {
			if s.Name != "c" && s.End-s.Start > 3 {
				want[s.ID] = byInstants(spans, s)
			}
		}
		settings := Settings{Budgets: []Budget{{Name: "a", Limit: 3}, {Name: "b", Limit: 3}}}
		for _, v := range New(settings).Judge(treeOf(tracegen.Trace(spans...))).Verdicts {
			got[uint64(v.Span.ID()[7])] = v.Blame
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("(-want +got):\n%s", diff)
		}
	})
}

func TestEverySpanOfADeepChainIsJudged(t *testing.T) {
	const n = 100_000
	chain := tracegen.Chain(n)
	for i := 1; i < n; i += 2 {
		chain[i].Name = strconv.Itoa(i)
	}
	got := blames(Settings{Budgets: []Budget{{Name: "*", Limit: 1}}}, tracegen.Trace(chain...))
	// Each span has 2 µs of its own, and every other one below the root is a step.
	if want := (Blame{Phase: "step", Time: (n/2 - 1) * 2 * time.Microsecond}); len(got) != n || got[0] != want {
		t.Errorf("got %d verdicts, the first %+v; want %d and %+v", len(got), got[0], n, want)
	}
}

func TestAChainOfSpansThatOutlastTheirParentsTakesBoundedWork(t *testing.T) {
	for n, whole := range map[int64]bool{stepsPerSpan: true, 20_000: false} {
		var stairs []tracegen.Span
		for i := range n {
			stairs = append(stairs, span("step", uint64(i+1), uint64(i), i, i+2*n))
		}
		r := New(Settings{Budgets: []Budget{{Name: "step", Limit: 1}}}).Judge(treeOf(tracegen.Trace(stairs...)))
		want := Blame{Phase: "step", Time: time.Duration(2*n - 1)}
		if got := r.Verdicts[0].Blame; got != want || len(r.Verdicts)+r.Skipped != int(n) || (r.Skipped == 0) != whole {
			t.Errorf("%d deep: %d verdicts and %d skipped; the root's is %+v, want %+v",
				n, len(r.Verdicts), r.Skipped, got, want)
		}
	}
}

func TestSyntheticSpansHaveNoBudget(t *testing.T) {
	td := tracegen.Trace(span("thread", 1, 0, 0, 100))
	spantest.Spans(td)[0].Attributes().PutBool(marker.KeySynthetic, true)
	if got := blames(Settings{Budgets: []Budget{{Name: "*", Limit: 1}}}, td); got != nil {
		t.Errorf("got %v", got)
	}
}

func TestVerdictsAreWrittenReadBackAndReplaced(t *testing.T) {
	td := tracegen.Trace(span("request", 1, 0, 0, 2e9), span("join", 2, 1, 0, 1.5e9), span("task", 3, 2, 0, 1e9))
	judge := func(s Settings) string {
		New(s).Judge(treeOf(td)).Annotator()(td)
		return fmt.Sprint(spantest.Spans(td)[0].Attributes().AsRaw())
	}
	const written = "map[spanmark.slow_phase:join spanmark.slow_phase.duration:1.5 " +
		"spanmark.slow_phase.task:task spanmark.slow_phase.task.duration:1]"
	budgets := []Budget{{Name: "request", Limit: time.Second}}
	if got := judge(Settings{Budgets: budgets, Waits: []string{"join"}}); got != written {
		t.Errorf("got %s", got)
	}
	if got := judge(Settings{}); got != written {
		t.Errorf("without a budget the verdict became %s", got)
	}
	tree := treeOf(td)
	blame := Blame{Phase: "join", Time: 1.5e9, Task: "task", TaskTime: 1e9}
	if got := New(Settings{}).Judge(tree).WithRecorded(tree); len(got) != 1 || got[0].Blame != blame {
		t.Errorf("read back %+v", got)
	}
	const rewritten = "map[spanmark.slow_phase:task spanmark.slow_phase.duration:1]"
	if got := judge(Settings{Budgets: budgets}); got != rewritten {
		t.Errorf("with other settings got %s", got)
	}
	if got := judge(Settings{Budgets: []Budget{{Name: "request", Limit: time.Minute}}}); got != "map[]" {
		t.Errorf("within a new budget got %s", got)
	}
}

func TestParseBudget(t *testing.T) {
	want := Budget{Name: "GET /?a=b", Limit: 1500 * time.Millisecond}
	if got, err := ParseBudget("GET /?a=b=1.5s"); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{"", "1s", "=1s", "a=", "a=250", "a=0", "a=-1s"} {
		if _, err := ParseBudget(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
