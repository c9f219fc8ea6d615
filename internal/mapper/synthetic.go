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
}

// cover widens the root to contain a stretch of time.
func (r *threadRoot) cover(start, end int64) {
	r.start = min(r.start, start)
	r.end = max(r.end, end)
}

// newSynthetic returns a span that is to hold first, and derives its id from it.
func newSynthetic(role role, first *node, g *nestGroup) node {
	id := g.threadDigest().WithSpan(first.id()).SpanID()
	return node{
		start: math.MaxInt64, end: math.MinInt64,
		number: first.number, trace: first.trace,
		phase: marker.Interval, role: role,
		relations: &relations{group: g, self: spanRef{id: id}},
	}
}

func (f *flush) newCarrier(instant *node, g *nestGroup) *node {
	carrier := newSynthetic(roleCarrier, instant, g)
	f.synthetic = append(f.synthetic, &carrier)
	return &carrier
}

// threadRootFor returns the root that a top-level node of a group goes under.
func (f *flush) threadRootFor(n *node, g *nestGroup) *node {
	if g.root != nil && g.root.spans >= maxThreadSpans && n.phase != marker.Instant {
		f.closeThreadRoot(g)
	}
	if g.root == nil {
		g.root = &threadRoot{node: newSynthetic(roleThreadRoot, n, g)}
		g.root.traceID = g.process.WithSpan(g.root.id()).TraceID()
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
	g.root = nil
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
