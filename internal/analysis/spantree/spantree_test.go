package spantree_test

import (
	"iter"
	"slices"
	"sort"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func build(batches ...ptrace.Traces) *spantree.Tree {
	var b spantree.Builder
	for _, td := range batches {
		b.Add(td)
	}
	return b.Build()
}

func span(name string, id, parent uint64, start, end int64) tracegen.Span {
	return tracegen.Span{Name: name, ID: id, Parent: parent, Start: start, End: end}
}

func TestShapes(t *testing.T) {
	type row struct {
		Name           string
		Depth          int
		Self, Critical time.Duration
	}
	type spans = []tracegen.Span
	for name, c := range map[string]struct {
		spans spans
		want  []row
	}{
		"overlapping children count once": {
			spans{span("b", 3, 1, 30, 90), span("a", 2, 1, 20, 80), span("root", 1, 0, 0, 100)},
			[]row{{"root", 0, 30, 30}, {"a", 1, 60, 10}, {"b", 1, 60, 60}},
		},
		"a child in the shadow of another is off the critical path": {
			spans{span("root", 1, 0, 0, 100), span("long", 2, 1, 10, 90), span("short", 3, 1, 20, 30)},
			[]row{{"root", 0, 20, 20}, {"long", 1, 80, 80}, {"short", 1, 10, 0}},
		},
		"children outside the parent are clipped for it alone": {
			spans{
				span("root", 1, 0, 10, 100),
				span("early", 2, 1, 0, 20),
				span("late", 3, 1, 90, 150),
				span("after", 4, 1, 200, 210),
			},
			[]row{{"root", 0, 70, 70}, {"early", 1, 20, 10}, {"late", 1, 60, 10}, {"after", 1, 10, 0}},
		},
		"a missing parent and a self-parent make roots": {
			spans{span("orphan", 1, 9, 0, 10), span("self", 2, 2, 5, 15)},
			[]row{{"orphan", 0, 10, 5}, {"self", 0, 10, 10}},
		},
		"a cycle is cut above its earliest span": {
			spans{span("c", 1, 3, 20, 30), span("a", 2, 1, 0, 50), span("b", 3, 2, 10, 40), span("tail", 4, 1, 22, 24)},
			[]row{{"a", 0, 20, 20}, {"b", 1, 20, 20}, {"c", 2, 8, 8}, {"tail", 3, 2, 2}},
		},
		"an end before the start lasts no time": {
			spans{span("root", 1, 0, 0, 10), span("backwards", 2, 1, 8, 2)},
			[]row{{"root", 0, 10, 10}, {"backwards", 1, 0, 0}},
		},
		"a repeat is dropped and a different span with its id kept": {
			spans{
				span("one", 1, 0, 0, 10),
				span("two", 1, 0, 20, 30),
				span("one", 1, 0, 0, 10),
				span("in two", 2, 1, 21, 22),
				span("in one", 3, 1, 1, 4),
			},
			[]row{{"one", 0, 7, 7}, {"in one", 1, 3, 3}, {"two", 0, 9, 9}, {"in two", 1, 1, 1}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := build(tracegen.Trace(c.spans...))
			var got []row
			for s := range tree.Spans() {
				got = append(got, row{s.Name(), s.Depth(), s.SelfTime(), s.CriticalTime()})
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// horizon is the latest time in the traces that drawSpans makes.
const horizon = 40

// drawSpans returns a forest in which span i is named i, and has the id i+1.
func drawSpans(t *rapid.T) []tracegen.Span {
	moment := rapid.Int64Range(0, horizon)
	spans := make([]tracegen.Span, rapid.IntRange(1, 14).Draw(t, "spans"))
	for i := range spans {
		parent := rapid.Uint64Range(0, uint64(i)).Draw(t, "parent")
		start, end := moment.Draw(t, "start"), moment.Draw(t, "end")
		if parent > 0 && rapid.Bool().Draw(t, "ends near its parent") {
			end = min(max(spans[parent-1].End+rapid.Int64Range(-9, 9).Draw(t, "overhang"), 0), horizon)
		}
		spans[i] = span(strconv.Itoa(i), uint64(i+1), parent, start, end)
	}
	return spans
}

// A model looks at each nanosecond of a forest by itself.
type model struct {
	spans []tracegen.Span
	// consumers has the ids of the spans that no parent waits for.
	consumers map[uint64]bool
}

func (m model) times() (self, critical []time.Duration) {
	self = make([]time.Duration, len(m.spans))
	critical = make([]time.Duration, len(m.spans))
	for now := range int64(horizon) {
		for i, s := range m.spans {
			if s.Start <= now && now < s.End && m.awaited(s, now) < 0 {
				self[i]++
			}
		}
		deepest := m.awaited(tracegen.Span{End: horizon}, now)
		if deepest < 0 {
			continue
		}
		for m.awaited(m.spans[deepest], now) >= 0 {
			deepest = m.awaited(m.spans[deepest], now)
		}
		critical[deepest]++
	}
	return self, critical
}

// awaited returns the index of the running child that the parent waits for, or -1.
func (m model) awaited(parent tracegen.Span, now int64) int {
	for _, outliving := range []bool{false, true} {
		best := -1
		for i, s := range m.spans {
			runs := s.Parent == parent.ID && s.Start <= now && now < s.End
			outlives := s.End-parent.End > (s.End-s.Start)/10
			if !runs || outlives != outliving || m.consumers[s.ID] && s.Parent != 0 {
				continue
			}
			if best < 0 || s.End > m.spans[best].End || s.End == m.spans[best].End && s.Start < m.spans[best].Start {
				best = i
			}
		}
		if best >= 0 {
			return best
		}
	}
	return -1
}

func TestTimesMatchTheirDefinitions(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		m := model{drawSpans(t), map[uint64]bool{}}
		td := tracegen.Trace(rapid.Permutation(m.spans).Draw(t, "order")...)
		for _, s := range spantest.Spans(td) {
			if rapid.IntRange(0, 9).Draw(t, "consumer") == 9 {
				s.SetKind(ptrace.SpanKindConsumer)
				m.consumers[uint64(s.SpanID()[7])] = true
			}
		}
		self, critical := m.times()
		for s := range build(td).Spans() {
			i, _ := strconv.Atoi(s.Name())
			if s.SelfTime() != self[i] || s.CriticalTime() != critical[i] {
				t.Fatalf("span %d has self %d and critical %d, want %d and %d",
					i, s.SelfTime(), s.CriticalTime(), self[i], critical[i])
			}
		}
	})
}

func TestHostileSpansComeBackUnchanged(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Hostile(t)
		tree, want := build(td, td), tracegen.Canonical(t, td)
		batches := slices.Collect(spantree.Batches(tree.Spans(), 3))
		if diff := cmp.Diff(want, tracegen.Canonical(t, batches...)); diff != "" {
			t.Fatal(diff)
		}
		if tree.Len() != len(want) {
			t.Fatalf("%d spans, want %d", tree.Len(), len(want))
		}
		for _, trace := range tree.Traces() {
			checkCriticalPath(t, trace)
		}
	})
}

// checkCriticalPath checks that the critical segments do not overlap, and add up to the trace's time.
func checkCriticalPath(t interface{ Fatalf(string, ...any) }, trace spantree.Trace) {
	var segments []spantree.Interval
	var sum time.Duration
	for s := range trace.Spans() {
		segments = slices.AppendSeq(segments, s.CriticalSegments())
		sum += s.CriticalTime()
	}
	if sum != trace.Duration() || sum > trace.Interval().Duration() || sum < trace.Root().Duration() {
		t.Fatalf("the critical path takes %v of a trace of %v", sum, trace.Duration())
	}
	sort.Slice(segments, func(i, j int) bool { return segments[i].Start < segments[j].Start })
	for i := 1; i < len(segments); i++ {
		if segments[i].Start < segments[i-1].End {
			t.Fatalf("the critical segments %v and %v overlap", segments[i-1], segments[i])
		}
	}
}

// Each level of this chain outlives the one above, and loses 1 ns to a child inside that.
func TestADeepChainOfBackgroundWork(t *testing.T) {
	const n, first = 1000, 100_000_000
	var spans []tracegen.Span
	end := int64(first)
	for i := range int64(n) {
		id := uint64(2*i + 1)
		spans = append(spans,
			span("level", id, max(id, 2)-2, 0, end),
			span("inside", id+1, id, 2*i, 2*i+1))
		end += end / 50
	}
	tree := build(tracegen.Trace(spans...))
	checkCriticalPath(t, tree.Traces()[0])
	for s := range tree.Spans() {
		var want time.Duration
		if s.Name() == "inside" {
			want = 1
		} else if s.Depth() == n-1 {
			want = first - n
		}
		if s.CriticalTime() != want {
			t.Fatalf("%s at depth %d has %v, want %v", s.Name(), s.Depth(), s.CriticalTime(), want)
		}
	}
}

func TestDeepAndWideTrees(t *testing.T) {
	const n = 100_000
	chain := build(tracegen.Trace(tracegen.Chain(n)...))
	if last := chain.Span(n - 1); last.Depth() != n-1 || last.CriticalTime() != 2*time.Microsecond {
		t.Errorf("the chain ends at depth %d with %v", last.Depth(), last.CriticalTime())
	}
	root := build(tracegen.Trace(tracegen.Siblings(n)...)).Traces()[0].Root()
	if root.Descendants() != n-1 || root.SelfTime() != 2*time.Microsecond {
		t.Errorf("the root has %d descendants and %v to itself", root.Descendants(), root.SelfTime())
	}
}

func TestManyAttributesComeBack(t *testing.T) {
	td := tracegen.Trace(span("wide", 1, 0, 0, 1))
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = strconv.Itoa(i)
	}
	attrconv.PutKeys(td.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes(), keys)
	back := ptrace.NewSpan()
	build(td).Span(0).CopyTo(back)
	if _, ok := back.Attributes().Get("99999"); !ok || back.Attributes().Len() != len(keys) {
		t.Errorf("%d attributes, want %d", back.Attributes().Len(), len(keys))
	}
}

func TestTracesAreOrderedByStartAndKeptApart(t *testing.T) {
	late, early := tracegen.Trace(span("late", 1, 0, 50, 60)), tracegen.Trace(span("early", 2, 1, 10, 70))
	early.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).SetTraceID([16]byte{9})
	var got []string
	for _, trace := range build(late, early).Traces() {
		got = append(got, trace.Root().Service()+" "+trace.Root().Name()+" "+trace.Interval().Duration().String())
	}
	if diff := cmp.Diff([]string{"unknown_service early 60ns", "unknown_service late 10ns"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestMissingTimesDoNotReachBackTo1970(t *testing.T) {
	td := tracegen.Trace(
		span("root", 1, 0, 10, 100),
		span("whole", 2, 1, 20, 30),
		span("no start", 3, 1, 40, 50),
		span("no times", 4, 1, 60, 70),
		span("alone", 5, 0, 80, 90),
	)
	spans := spantest.Spans(td)
	for _, s := range spans[2:] {
		s.SetStartTimestamp(0)
	}
	spans[3].SetEndTimestamp(0)
	spans[4].SetEndTimestamp(0)
	spans[4].SetTraceID([16]byte{0xff})
	var got []tracegen.Span
	for s := range build(td).Spans() {
		got = append(got, span(s.Name(), 0, 0, s.Interval().Start-tracegen.Epoch, s.Interval().End-tracegen.Epoch))
	}
	want := []tracegen.Span{
		span("root", 0, 0, 10, 100),
		span("no times", 0, 0, 10, 10),
		span("whole", 0, 0, 20, 30),
		span("no start", 0, 0, 50, 50),
		span("alone", 0, 0, 10, 10),
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// BenchmarkBuild makes the tree of a million spans, in one trace and in many.
func BenchmarkBuild(b *testing.B) {
	const n = 1_000_000
	shop := []ptrace.Traces{tracegen.Shop()}
	for name, batches := range map[string]iter.Seq[ptrace.Traces]{
		"requests": tracegen.Repeat(shop, n),
		"random":   func(yield func(ptrace.Traces) bool) { yield(tracegen.Trace(tracegen.Random(n, 1)...)) },
	} {
		b.Run(name, func(b *testing.B) {
			var builder spantree.Builder
			for td := range batches {
				builder.Add(td)
			}
			for b.Loop() {
				builder.Build()
			}
		})
	}
}
