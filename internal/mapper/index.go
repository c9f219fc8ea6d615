package mapper

import "go.opentelemetry.io/otel/trace"

// An index finds what the engine holds, by trace first. The markers of a trace tend
// to arrive and leave together, so remembering the last trace saves most of the cache
// misses that maps of all markers would cost.
type index struct {
	byTrace map[trace.TraceID]*traceIndex
	// last is the entry of byTrace for lastTrace, or nil if there is none.
	lastTrace trace.TraceID
	last      *traceIndex
	// parents counts the spans that have nest groups under them.
	parents int

	// otherGroups has the nest groups that are under no span, or were not the
	// first under theirs. Most spans have only one, which groupsUnder finds.
	otherGroups map[nestKey]*nestGroup
}

// A traceIndex finds what is held of one trace, or of none. It is never empty.
type traceIndex struct {
	// children has the nest groups whose markers were recorded under each span.
	children smallMap[trace.SpanID, []*nestGroup]
	// nodes has those that came with an id.
	nodes smallMap[trace.SpanID, *node]
	pairs smallMap[Digest, *pairGroup]
}

func newIndex() index {
	return index{byTrace: map[trace.TraceID]*traceIndex{}, otherGroups: map[nestKey]*nestGroup{}}
}

// findTrace returns nil if nothing of the trace is held.
func (x *index) findTrace(id trace.TraceID) *traceIndex {
	if id != x.lastTrace {
		x.lastTrace, x.last = id, x.byTrace[id]
	}
	return x.last
}

// ensureTrace is findTrace for a caller that is about to add an entry.
func (x *index) ensureTrace(id trace.TraceID) *traceIndex {
	if x.findTrace(id) == nil {
		x.last = &traceIndex{}
		x.byTrace[id] = x.last
	}
	return x.last
}

// forgetLastIfEmpty follows each removal from the trace that was found last.
func (x *index) forgetLastIfEmpty() {
	if x.last.children.isEmpty() && x.last.nodes.isEmpty() && x.last.pairs.isEmpty() {
		delete(x.byTrace, x.lastTrace)
		x.last = nil
	}
}

// hasGroupsUnderSpans reports whether any held marker was recorded under a span.
func (x *index) hasGroupsUnderSpans() bool { return x.parents > 0 }

func (x *index) groupsUnder(span spanRef) []*nestGroup {
	if t := x.findTrace(span.trace); t != nil {
		return t.children.get(span.id)
	}
	return nil
}

func (x *index) setGroupsUnder(span spanRef, groups []*nestGroup) {
	t := x.ensureTrace(span.trace)
	if len(t.children.get(span.id)) > 0 {
		x.parents--
	}
	if len(groups) > 0 {
		x.parents++
		t.children.put(span.id, groups)
		return
	}
	t.children.remove(span.id)
	x.forgetLastIfEmpty()
}

// nodeWithID returns the node that came with an id, or nil.
func (x *index) nodeWithID(span spanRef) *node {
	if t := x.findTrace(span.trace); t != nil {
		return t.nodes.get(span.id)
	}
	return nil
}

// registerID lets a node be found by its id, unless another node has that id.
func (x *index) registerID(n *node) {
	self := n.relations.self
	t := x.ensureTrace(self.trace)
	if t.nodes.get(self.id) == nil {
		t.nodes.put(self.id, n)
	}
}

// unregisterID undoes registerID, and reports whether the id was this node's.
func (x *index) unregisterID(n *node) bool {
	if x.nodeWithID(n.relations.self) != n {
		return false
	}
	x.last.nodes.remove(n.relations.self.id)
	x.forgetLastIfEmpty()
	return true
}

func (x *index) findPairGroup(key pairKey) *pairGroup {
	if t := x.findTrace(key.trace); t != nil {
		return t.pairs.get(key.digest)
	}
	return nil
}

func (x *index) addPairGroup(p *pairGroup) { x.ensureTrace(p.key.trace).pairs.put(p.key.digest, p) }

func (x *index) removePairGroup(p *pairGroup) {
	x.ensureTrace(p.key.trace).pairs.remove(p.key.digest)
	x.forgetLastIfEmpty()
}
