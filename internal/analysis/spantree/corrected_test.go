package spantree_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// outline gives each span's depth as dots, its name and its critical milliseconds.
func outline(tree *spantree.Tree) string {
	var parts []string
	for s := range tree.Spans() {
		millis := float64(s.CriticalTime()) / 1e6
		parts = append(parts, fmt.Sprintf("%s%s %g", strings.Repeat(".", s.Depth()), s.Name(), millis))
	}
	return strings.Join(parts, ", ")
}

func shiftsOf(tree *spantree.Tree) string {
	var parts []string
	for _, s := range tree.Shifts() {
		part := fmt.Sprint(s.Host, " ", s.Least)
		if s.Most != s.Least {
			part += fmt.Sprint(" to ", s.Most)
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}

var correctedViews = map[string]struct{ spans, critical, shifts string }{
	"a clock that is behind": {`
		1 0 web@a client    0  100 call
		2 1 api@b server -290 -210 serve
		3 2 api@b client -280 -220 query`,
		"call 20, .serve 20, ..query 60", "b 300ms",
	},
	"two hops, off in both directions": {`
		1 0 web@a client     0   100 call
		2 1 api@b server  5010  5090 serve
		3 2 api@b client  5020  5080 ask
		4 3 db@c  server -1970 -1930 query`,
		"call 20, .serve 20, ..ask 20, ...query 40", "b -5s, c 2s",
	},
	"a right clock behind a wrong one stays": {`
		1 0 web@a client   0 100 call
		2 1 api@b server 502 562 serve
		3 2 api@b client 510 550 ask
		4 3 db@c  server  11  49 query`,
		"call 40, .serve 20, ..ask 2, ...query 38", "b -500ms",
	},
	"calls that agree share one offset, with the host's other services": {`
		1 0 web@a    server     0 100 root
		2 1 web@a    client     0  60 wide
		3 2 api@b    server   202 222 first
		4 1 web@a    client    60  80 tight
		5 4 api@b    server   261 279 second
		6 1 worker@b consumer 290 295 consume`,
		"root 20, .wide 40, ..first 20, .tight 2, ..second 18, .consume 0", "b -200ms",
	},
	"the tightest calls say which clock is off": {`
		1 0 web@a server  0 200 root
		2 1 web@a client  0 100 wide
		3 2 api@b server 40  70 serve
		4 3 api@b client 45  65 ask
		5 4 db@c  server 16  34 query
		6 1 web@a client 100 120 direct
		7 6 db@c  server 101 119 other`,
		"root 80, .wide 70, ..serve 10, ...ask 2, ....query 18, .direct 2, ..other 18", "b -30ms",
	},
	"two hosts of one service": {`
		1 0 web@a server    0  100 root
		2 1 web@a client    0   50 one
		3 2 api   server  305  345 first  | resource k8s.pod.name=api-1
		4 1 web@a client   50  100 two
		5 4 api   server -145 -105 second | resource k8s.pod.name=api-2`,
		"root 0, .one 10, ..first 40, .two 10, ..second 40", "api-1 -300ms, api-2 200ms",
	},
	"replicas that nothing tells apart": {`
		1 0 web server   0 150 root
		2 1 web client   0  50 one
		3 2 api server   5  45 first
		4 1 web client  50 100 two
		5 4 api server  55  95 second
		6 1 web client 100 150 three
		7 6 api server 405 445 third
		8 7 api client 410 440 query`,
		"root 0, .one 10, ..first 40, .two 10, ..second 40, .three 10, ..third 10, ...query 30", "api -300ms",
	},
	"one late call does not move a host whose other calls fit": {`
		1 0 web@a server   0 150 root
		2 1 web@a client   0  50 one
		3 2 api@b server   5  45 first
		4 1 web@a client  50 100 two
		5 4 api@b server  55  95 second
		6 1 web@a client 100 150 three
		7 6 api@b server 405 445 late`,
		"root 0, .one 10, ..first 40, .two 10, ..second 40, .three 50, ..late 0", "",
	},
	"one host has one clock": {`
		1 0 web@a client   0 100 call
		2 1 api@a server 210 290 serve`,
		"call 100, .serve 0", "",
	},
	"localhost names no host": {`
		1 0 web@localhost client   0 100 call
		2 1 api@localhost server 210 290 serve`,
		"call 20, .serve 80", "api -200ms",
	},
	"a slight overhang is no skew": {`
		1 0 web@a client  0 100   call
		2 1 api@b server 80 100.5 serve`,
		"call 80, .serve 20", "",
	},
	"nor does it make background work": {`
		1 0 web -      0 100     root
		2 1 web -      1  99     filter
		3 1 web client 2 100.002 call`,
		"root 1, .filter 1, .call 98", "",
	},
	"a client that gave up is clipped": {`
		1 0 web@a client  0 100 call
		2 1 api@b server 10 500 serve
		3 2 api@b client 20 400 query`,
		"call 10, .serve 10, ..query 80", "",
	},
	"a client that timed out on a queued request": {`
		1 0 web@a client  0 100 call | failed timeout
		2 1 api@b server 80 150 serve`,
		"call 80, .serve 20", "",
	},
	"a client that failed on an answer": {`
		1 0 web@a client   0 100 call | failed | http.response.status_code=404
		2 1 api@b server 210 290 serve`,
		"call 20, .serve 80", "b -200ms",
	},
	"a client whose end was not seen": {`
		1 0 web@a client  0 100 call | spanmark.unfinished=true
		2 1 api@b server 80 150 serve`,
		"call 80, .serve 20", "",
	},
	"a span of no kind cannot start before its cause": {`
		1 0 web@a -    0  100 call
		2 1 api@b - -290 -210 serve`,
		"call 20, .serve 80", "b 300ms",
	},
	"but it may run after its parent": {`
		1 0 web@a -   0 100 call
		2 1 api@b - 210 290 later`,
		"call 100, .later 0", "",
	},
	"a late consumer says nothing of its clock": {`
		1 0 web@a    producer   0 100 publish
		2 1 worker@b consumer 210 290 consume`,
		"publish 100, .consume 0", "",
	},
	"the root's clock stays, and a span without its parent moves with its host": {`
		1 0 web@a client    0  100 call
		2 1 api@b server -290 -210 serve
		3 9 api@b client -295 -292 orphan`,
		"call 20, .serve 80, orphan 0", "b 300ms",
	},
	"skew in a cycle": {`
		1 2 web@a client   0 100 call
		2 1 api@b server 210 290 serve`,
		"call 20, .serve 80", "b -200ms",
	},
	"a shared id under skew": {`
		1 0 web@a server    0  100 root
		2 1 web@a client   10   90 call
		2 1 api@b server -185 -115 serve
		3 2 api@b client -180 -120 query
		4 2 web@a -        10   14 connect`,
		"root 20, .call 6, ..connect 4, ..serve 10, ...query 60", "b 200ms",
	},
	"a shared id at the root, in one service": {`
		1 0 web client  0 100 call
		1 0 web server 10  90 serve
		2 1 web client 20  80 query`,
		"call 20, .serve 20, ..query 60", "",
	},
	"a shared id whose server names it as the parent": {`
		1 0 web client  0 100 call
		1 1 api server 10  90 serve
		2 1 db  client 20  80 query`,
		"call 20, .serve 20, ..query 60", "",
	},
	"background work fills the gaps between the other children": {`
		1 0 web -  0 100 root
		2 1 web -  3 900 audit
		3 2 web - 50 800 write
		4 1 web -  5  40 first
		5 1 web - 60  98 second`,
		"root 3, .audit 12, ..write 12, .first 35, .second 38", "",
	},
	"a marked link to the parent is FOLLOWS_FROM": {`
		1 0 web -  0 30 publish
		2 1 web - 10 20 follow | link 1 1 opentracing.ref_type=follows_from`,
		"publish 30, .follow 0", "",
	},
	"a span with only a link hangs under its target": {`
		1 0 web    producer  0 30 publish
		2 0 worker -        10 90 consume | link 1 1`,
		"publish 30, .consume 0", "",
	},
	"a plain link to the parent or a sibling changes nothing": {`
		1 0 web -  0 30 root
		2 1 web -  0 10 first
		3 1 web - 10 20 second | link 1 1 | link 1 2`,
		"root 10, .first 10, .second 10", "",
	},
	"a consumer that is a root, or on a track, has a path": {`
		1 0 worker consumer  0 30 consume
		trace 2
		1 0 worker -         0 30 thread | spanmark.synthetic=true
		2 1 worker consumer 10 20 receive`,
		"consume 30, thread 20, .receive 10", "",
	},
	"without their root, spans share the time": {`
		2 1 web    client    0  60 first
		3 1 web    client   40 100 second
		5 4 worker consumer 10 900 consume`,
		"first 40, consume 0, second 60", "",
	},
}

func TestTheCorrectedView(t *testing.T) {
	for name, c := range correctedViews {
		t.Run(name, func(t *testing.T) {
			td := tracegen.Table(c.spans)
			tree := build(td)
			if got := outline(tree); got != c.critical {
				t.Errorf("got  %s\nwant %s", got, c.critical)
			}
			if got := shiftsOf(tree); got != c.shifts {
				t.Errorf("shifted %q, want %q", got, c.shifts)
			}
			checkCriticalPath(t, tree.Traces()[0])
			back := slices.Collect(spantree.Batches(tree.Spans(), 10))
			if diff := cmp.Diff(tracegen.Canonical(t, td), tracegen.Canonical(t, back...)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestKeepSkewMovesNothing(t *testing.T) {
	b := spantree.Builder{KeepSkew: true}
	b.Add(tracegen.Table(correctedViews["a clock that is behind"].spans))
	if tree := b.Build(); outline(tree) != "call 100, .serve 0, ..query 0" || tree.Shifts() != nil {
		t.Errorf("got %s, and shifted %s", outline(tree), shiftsOf(tree))
	}
}

func TestTracesAreInOrderOfTheirCorrectedStarts(t *testing.T) {
	tree := build(tracegen.Table(`
		1 0 web@a server    0   10 early
		trace 2
		1 0 web@a client  100  200 call
		2 1 api@b server -890 -810 serve | at -880 hello`))
	if got := outline(tree); got != "early 10, call 20, .serve 80" {
		t.Errorf("got %s", got)
	}
	serve := tree.Span(2)
	if parent, _ := serve.Parent(); parent != tree.Traces()[1].Root() {
		t.Errorf("the parent is %s", parent.Name())
	}
	event := slices.Collect(serve.Events())[0]
	if at := serve.TimeOf(event) - tracegen.Epoch; at != 120e6 {
		t.Errorf("the event is at %d ns", at)
	}
}

// maxSlack is the longest time that a request or an answer of drawCalls is on its way.
const maxSlack = 2

// drawCalls returns the lines of a [tracegen.Table] for given offsets of the hosts' clocks.
// Servers work, and call each other, one thing after the other.
func drawCalls(t *rapid.T, hosts int) func(offsets []int) string {
	type brief struct {
		parent, host, start, end int
		kind                     string
	}
	spans := []brief{{kind: "server"}}
	open, now := []int{0}, 0 // The indexes of the running spans.
	slack := rapid.IntRange(0, maxSlack)
	closeServer := func() {
		spans[open[len(open)-1]].end = now
		now += slack.Draw(t, "answer")
		spans[open[len(open)-2]].end = now
		open = open[:len(open)-2]
	}
	for range rapid.IntRange(1, 25).Draw(t, "steps") {
		now += rapid.IntRange(1, 30).Draw(t, "work")
		if len(open) > 1 && rapid.Bool().Draw(t, "answers") {
			closeServer()
			continue
		}
		caller := open[len(open)-1]
		spans = append(spans, brief{parent: caller + 1, host: spans[caller].host, start: now, kind: "client"})
		now += slack.Draw(t, "request")
		host := rapid.IntRange(0, hosts-1).Draw(t, "host")
		spans = append(spans, brief{parent: len(spans), host: host, start: now, kind: "server"})
		open = append(open, len(spans)-2, len(spans)-1)
	}
	for len(open) > 1 {
		now++
		closeServer()
	}
	spans[0].end = now + 1
	naming := rapid.SampledFrom([]string{"host.name", "k8s.pod.name", "process.pid"}).Draw(t, "naming")
	return func(offsets []int) string {
		var text strings.Builder
		for i, s := range spans {
			off := offsets[s.host]
			fmt.Fprintln(&text, i+1, s.parent, "app", s.kind, s.start+off, s.end+off, i,
				"| resource", naming+"="+strconv.Itoa(s.host))
		}
		return text.String()
	}
}

func TestASkewedTraceAnalysesAsTheTrueOne(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		hosts := rapid.IntRange(2, 6).Draw(t, "hosts")
		table := drawCalls(t, hosts)
		truth := build(tracegen.Table(table(make([]int, hosts))))
		if truth.Shifts() != nil {
			t.Fatalf("a correct trace was shifted: %s", shiftsOf(truth))
		}
		offset := rapid.OneOf(rapid.Just(0), rapid.IntRange(-20, 20), rapid.IntRange(-4e6, 4e6))
		skewed := build(tracegen.Table(table(rapid.SliceOfN(offset, hosts, hosts).Draw(t, "offsets"))))
		checkCriticalPath(t, skewed.Traces()[0])

		critical := map[string]time.Duration{}
		for s := range truth.Spans() {
			critical[s.Name()] = s.CriticalTime()
		}
		for s := range skewed.Spans() {
			// Each call above a span may keep a slight overhang, of a millisecond or 1%.
			allowed := time.Duration(s.Depth()/2+1) * max(time.Millisecond, truth.Interval().Duration()/100)
			if miss := s.CriticalTime() - critical[s.Name()]; miss.Abs() > allowed {
				t.Fatalf("span %s is off by %v after %s", s.Name(), miss, shiftsOf(skewed))
			}
		}
	})
}

func TestHostileSpansOnSeveralHosts(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		td := tracegen.Hostile(t)
		for i, s := range spantest.Spans(td) {
			s.Resource.Resource().Attributes().PutInt("host.name", int64(i))
			s.SetTraceID(pcommon.TraceID{})
			s.SetKind(ptrace.SpanKindServer + ptrace.SpanKind(i%2))
		}
		tree := build(td)
		checkCriticalPath(t, tree.Traces()[0])
		for s := range tree.Spans() {
			if ran := s.Interval(); ran.Start < 0 || ran.End < ran.Start {
				t.Fatalf("a span ran %v", ran)
			}
		}
	})
}

func TestAChainOfManySkewedHostsWithSharedIDs(t *testing.T) {
	const hops = 20_000
	var text strings.Builder
	for i := range hops {
		start, end := 2*i, 4*hops-2*i
		fmt.Fprintln(&text, i+1, i, "app@"+strconv.Itoa(i), "client", start+i%7*1000, end+i%7*1000, "call")
		offset := (i + 1) % 7 * 1000
		fmt.Fprintln(&text, i+1, i, "app@"+strconv.Itoa(i+1), "server", start+1+offset, end-1+offset, "serve")
	}
	tree := build(tracegen.Table(text.String()))
	for s := range tree.Spans() {
		if s.Depth() != s.Index() || s.CriticalTime() != 2*time.Millisecond {
			t.Fatalf("span %d is at depth %d with %v", s.Index(), s.Depth(), s.CriticalTime())
		}
	}
}
