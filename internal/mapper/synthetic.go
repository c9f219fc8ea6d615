package mapper

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// maxThreadSpans is the size past which a thread's trace is split.
const maxThreadSpans = 5000

// A threadRoot is the span that stands for a thread, or for a stretch of it.
type threadRoot struct {
	node
	traceID trace.TraceID
	// spans counts those that have been placed in the trace.
	spans int
	// placedIn is the flush in which node.trace was set.
	placedIn int
	// memo is the key under which the root is stored, or zero.
	memo MemoKey
	// next is nil, unless a kill came while spans were leaving that this root had no room for.
	// It is then the root that those got, which takes this one's place.
	next *threadRoot
}

func (g *nestGroup) newThreadRoot(id trace.SpanID, number int64) *threadRoot {
	return &threadRoot{node: newSynthetic(roleThreadRoot, id, number, g), traceID: g.process.WithSpan(id).TraceID()}
}

// cover widens the root to contain a stretch of time.
func (r *threadRoot) cover(start, end int64) {
	r.start = min(r.start, start)
	r.end = max(r.end, end)
}

// syntheticID returns the id of a span that is made to hold first.
func (g *nestGroup) syntheticID(first *node) trace.SpanID {
	return g.threadDigest().WithSpan(first.id()).SpanID()
}

func newSynthetic(role role, id trace.SpanID, number int64, g *nestGroup) node {
	return node{
		start: math.MaxInt64, end: math.MinInt64,
		number: number, phase: marker.Interval, role: role,
		relations: &relations{group: g, self: spanRef{id: id}},
	}
}

func (f *flush) newCarrier(instant *node, g *nestGroup) *node {
	carrier := newSynthetic(roleCarrier, g.syntheticID(instant), instant.number, g)
	carrier.trace = instant.trace
	f.synthetic = append(f.synthetic, &carrier)
	return &carrier
}

// threadRootFor returns the root that a top-level node of a group goes under.
func (f *flush) threadRootFor(n *node, g *nestGroup) *node {
	if g.root != nil && g.root.spans >= maxThreadSpans && n.phase != marker.Instant {
		f.closeThreadRoot(g)
	}
	if g.root == nil {
		g.root = g.newThreadRoot(g.syntheticID(n), n.number)
	}
	if g.root.placedIn != f.flushes {
		g.root.placedIn = f.flushes
		g.root.trace = f.addTrace(g.root.traceID)
	}
	g.root.cover(n.knownTimes())
	return &g.root.node
}

func (f *flush) isRootDue(g *nestGroup) bool {
	return g.root != nil && g.root.number <= f.due.threadRoots
}

// closeThreadRoot has the group's root written in this flush.
func (f *flush) closeThreadRoot(g *nestGroup) {
	g.root.trace = f.addTrace(g.root.traceID)
	f.synthetic = append(f.synthetic, &g.root.node)
	if f.log != nil {
		f.log.noteRoot(g, true)
	}
	g.root = g.root.next
}

func (g *nestGroup) rootName() string {
	if g.name == "" && g.showsID {
		return "thread " + strconv.FormatInt(g.threadID, 10)
	}
	return cmp.Or(g.name, "process")
}

// carrierName returns the name of the events, if they all have the same.
func carrierName(events []*node) string {
	name := events[0].content.Name
	if slices.ContainsFunc(events, func(n *node) bool { return n.content.Name != name }) {
		return "instants"
	}
	return name
}
