package mapper

import (
	"math"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// A topLevel is what the top-level nodes of one group share in one flush.
type topLevel struct {
	group *nestGroup
	// parentTrace is the trace of the span that the group is under, or -1 until it is needed.
	parentTrace int32
	// carrier holds the group's top-level instants, once there is one.
	carrier *node
}

// placeGroup nests the nodes of a group, and places those that are due.
func (f *flush) placeGroup(g *nestGroup) {
	parent := f.heldParent(g)
	g.dueAt = never
	f.postponeLater(g, parent)
	f.nestWithLikelyEnds(g)
	if parent != nil {
		g.parentTrace = f.traces[parent.trace]
	}
	// An ordinary span that is still open will take its instants when it passes.
	underOpenSpan := f.isOpen != nil && parent == nil && g.parent.id.IsValid() && f.isOpen(g.parent.trace, g.parent.id)

	top := topLevel{group: g, parentTrace: -1}
	for _, n := range g.nodes {
		if n.parent == nil {
			n.parent = parent
		}
		if underOpenSpan && n.parent == nil && n.phase == marker.Instant && n.number > f.due.openStarts {
			g.dueBy(n.number)
		} else if f.isDue(n) {
			f.place(n, &top)
		}
	}
	for f.isRootDue(g) {
		f.closeThreadRoot(g)
	}
}

// isDue reports whether a node is to be placed: with its parent, or by its own
// age if it has no parent or an open one.
func (f *flush) isDue(n *node) bool {
	switch {
	case n.parent != nil && !n.parent.hasPlace():
		return false
	case n.parent != nil && n.parent.isLeaving():
		return true
	default:
		return n.number <= f.due.markers && !n.unsettled && !n.willBeDropped()
	}
}

// postponeLater takes out of the flush the nodes that start after all that is due
// has ended. On a busy thread they are most of the group.
func (f *flush) postponeLater(g *nestGroup, parent *node) {
	dueUntil := int64(math.MinInt64)
	if parent != nil && parent.isLeaving() {
		dueUntil = math.MaxInt64
	}
	for _, n := range g.nodes {
		switch {
		case n.number > f.due.markers:
		case n.phase == marker.Start:
			dueUntil = max(dueUntil, n.start)
		default:
			dueUntil = max(dueUntil, n.end)
		}
	}
	g.firstPostponed = math.MaxInt64
	from := len(f.postponed)
	g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool {
		if n.isLeaving() {
			return true
		}
		if n.start <= dueUntil {
			return false
		}
		g.dueBy(n.number)
		g.firstPostponed = min(g.firstPostponed, n.start)
		f.postponed = append(f.postponed, n)
		return true
	})
	g.postponed = f.postponed[from:]
}

// nestWithLikelyEnds nests with each start ending at its mate, if it has one. Such
// a pair may yet change, so neither it nor a whole interval around it can leave.
func (f *flush) nestWithLikelyEnds(g *nestGroup) {
	for _, n := range g.nodes {
		if n.phase != marker.Start {
			continue
		}
		if mate := n.relations.pairGroup.mateOf(n); mate != nil {
			n.end = mate.end
			n.unsettled = true
		}
	}
	f.candidates.nest(g.nodes)
	for _, n := range slices.Backward(g.nodes) {
		if n.phase == marker.Start {
			n.end = unknownEnd
		}
		if n.unsettled && n.parent != nil && n.parent.phase != marker.Start {
			n.parent.unsettled = true
		}
	}
}

// place gives a node its trace, and lists the groups under it for placing.
func (f *flush) place(n *node, top *topLevel) {
	g := top.group
	f.chooseTrace(n, top)
	if n.phase == marker.Start {
		n.state = placed
		if n.parent != nil && (n.parent.isLeaving() || n.parent.isSynthetic()) {
			f.promisePlace(n, g, keepsPlace)
		}
	} else {
		n.state = decided
		f.promiseAncestors(n)
	}
	if n.phase == marker.Instant {
		n.parent.addEvent(n, g)
		return
	}
	children := f.listGroupsUnder(n)
	if g.root != nil && n.state == decided && f.traces[n.trace] == g.root.traceID {
		g.root.spans += 1 + children
		g.root.cover(g.timesOf(n))
	}
}

// listGroupsUnder returns how many nodes the groups have.
func (f *flush) listGroupsUnder(n *node) (nodes int) {
	if n.relations == nil {
		return 0
	}
	groups := f.groupsUnder(n.relations.self)
	if groups == nil || f.nodeWithID(n.relations.self) != n {
		return 0
	}
	for _, g := range groups {
		if !g.inCycle {
			f.groups = append(f.groups, g)
			nodes += len(g.nodes)
		}
	}
	return nodes
}

func (f *flush) chooseTrace(n *node, top *topLevel) {
	promised, hasPromised := n.promisedPlace()
	switch {
	case hasPromised && (n.parent == nil || f.traces[n.parent.trace] != promised.trace):
		n.parent = nil
		n.trace = f.addTrace(promised.trace)
	case n.parent != nil:
		n.trace = n.parent.trace
	default:
		f.chooseTopLevelTrace(n, top)
	}
}

// chooseTopLevelTrace is for a node that no held interval is the parent of. An
// instant also gets a synthetic parent.
func (f *flush) chooseTopLevelTrace(n *node, top *topLevel) {
	g := top.group
	isInstant := n.phase == marker.Instant
	switch {
	case g.parent.id.IsValid():
		if top.parentTrace < 0 {
			top.parentTrace = f.addTrace(g.traceOfParent())
		}
		n.trace = top.parentTrace
		if isInstant && !f.isFile && !n.relations.countedLate {
			f.stats.Late++
		}
	case n.role == roleTraceRoot:
		n.trace = f.addTrace(n.relations.self.trace)
		if isInstant {
			n.parent = f.newCarrier(n, g)
		}
		return
	case n.content.PerThread:
		n.parent = f.threadRootFor(n, g)
		n.trace = n.parent.trace
		return
	case isInstant && top.carrier != nil:
		n.trace = top.carrier.trace
	default:
		n.trace = f.addTrace(f.ownTrace(n, g))
	}
	if isInstant {
		if top.carrier == nil {
			top.carrier = f.newCarrier(n, g)
		}
		n.parent = top.carrier
	}
}

func (g *nestGroup) traceOfParent() trace.TraceID {
	if g.parentTrace.IsValid() {
		return g.parentTrace
	}
	return g.parent.trace
}

// ownTrace returns the trace that a top-level node starts. The first marker span to
// arrive in a trace keeps that trace, so that ordinary spans under it stay with it.
func (f *flush) ownTrace(n *node, g *nestGroup) trace.TraceID {
	id := n.id()
	if n.relations == nil || !n.relations.prefersTrace {
		return g.threadDigest().WithSpan(id).TraceID()
	}
	preferred := n.relations.self.trace
	keeper, isKept := f.traceKeepers.Get(preferred)
	if !isKept {
		keeper = id
	}
	f.traceKeepers.Put(preferred, keeper)
	if f.log != nil {
		f.log.keepers.add(spanRef{preferred, keeper})
	}
	if keeper == id {
		return preferred
	}
	return g.process.WithSpan(id).WithTrace(preferred).TraceID()
}

// addTrace returns the index by which nodes refer to a trace in this flush.
func (f *flush) addTrace(id trace.TraceID) int32 {
	f.traces = append(f.traces, id)
	return int32(len(f.traces) - 1)
}

// parentID returns the span id of the parent of a node that has a place in the group g.
func (n *node) parentID(g *nestGroup) trace.SpanID {
	if n.parent != nil {
		return n.parent.id()
	}
	if promised, ok := n.promisedPlace(); ok {
		return promised.id
	}
	return g.parent.id
}
