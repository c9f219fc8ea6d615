package spantree

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A linker turns the spans of one trace at a time into nodes:
//
//  1. Sort the spans by id, and drop the exact duplicates.
//  2. Find each span's parent by binary search. Shared ids and links within the
//     trace can change that (relations.go).
//  3. Cut every cycle of parents, which leaves a forest. Find its waits (waits.go).
//  4. Chain the children of each span, and the roots, in order of time.
//  5. Walk the chains depth first, and append a node for each span.
//  6. If clocks disagree, shift the spans (skew.go) and repeat steps 4 and 5.
//
// A linker reuses its memory from trace to trace.
type linker struct {
	tree        *Tree
	linksWithin map[int32]bool // As in the Builder.
	keepSkew    bool
	hosts       hostTable

	spans  []linkedSpan // In the order of compareStored.
	byTime []int32      // Every index into spans. Step 4 sorts them by time.
}

// A linkedSpan is a span with what the linker has learnt of it so far.
type linkedSpan struct {
	stored   *storedSpan
	interval Interval

	// Each of these is an index into linker.spans, or none.
	parent      int32 // Set by step 2, and cleared by step 3 to cut a cycle.
	firstChild  int32 // Set by step 4.
	nextSibling int32 // Set by step 4. The roots are each other's siblings.
	visitedFrom int32 // Set by step 3: the span whose walk to its root first came here.

	nodeIndex int32 // Set by step 5: an index into Tree.nodes.

	detached, shifted bool // As in a node.
	role              role
}

// appendTrace appends the nodes of one trace. It overwrites the slice of spans.
func (l *linker) appendTrace(nodes []node, spans []*storedSpan, traceStart int64) []node {
	slices.SortFunc(spans, compareStored)
	spans = slices.CompactFunc(spans, isDuplicate)

	l.spans = slices.Grow(l.spans[:0], len(spans))
	l.byTime = l.byTime[:0]
	var sharesIDs, consumes, mayBeSkewed bool
	for i, s := range spans {
		parent := findParent(spans, s)
		l.spans = append(l.spans, linkedSpan{
			stored:      s,
			interval:    s.repairedInterval(traceStart),
			parent:      parent,
			firstChild:  none,
			visitedFrom: none,
		})
		l.byTime = append(l.byTime, int32(i))

		// Most traces need none of the steps that these three call for.
		sharesIDs = sharesIDs || i > 0 && spans[i-1].id == s.id
		consumes = consumes || s.kind == ptrace.SpanKindConsumer
		mayBeSkewed = mayBeSkewed || parent != none && looksSkewed(spans[parent], s)
	}
	if sharesIDs {
		l.joinSharedIDs()
	}
	if l.linksWithin[spans[0].traceIndex] {
		l.followLinks(spans)
	}
	l.cutCycles()
	if consumes {
		l.detachConsumers()
	}
	if l.tree.hasInsides {
		l.findRoles()
	}

	from := len(nodes)
	nodes = l.appendDepthFirst(nodes, l.chainSiblings())
	if l.keepSkew || !mayBeSkewed && !sharesIDs {
		return nodes
	}
	l.tree.hostsMatter = true
	if l.correctSkew(nodes, from) {
		nodes = l.appendDepthFirst(nodes[:from], l.chainSiblings())
	}
	return nodes
}

// compareStored orders the spans of a trace by id, and then by start. It goes on
// through every other field, so that duplicates become neighbours.
func compareStored(a, b *storedSpan) int {
	if a.id != b.id {
		return cmp.Compare(a.id, b.id)
	}
	return cmp.Or(
		cmp.Compare(a.start, b.start),
		cmp.Compare(b.end, a.end),
		cmp.Compare(a.parentID, b.parentID),
		cmp.Compare(a.nameIndex, b.nameIndex),
		cmp.Compare(a.kind, b.kind),
		cmp.Compare(a.status, b.status),
		cmp.Compare(a.resource.Index, b.resource.Index),
		cmp.Compare(a.scope.Index, b.scope.Index),
		strings.Compare(a.body, b.body),
	)
}

// isDuplicate reports whether two spans are the same in every field. The ids
// are compared first, since they nearly always decide.
func isDuplicate(a, b *storedSpan) bool { return a.id == b.id && *a == *b }

// findParent returns the index of the child's parent among spans that are sorted
// by compareStored, or none. If several spans have the parent's id, the parent is
// the last that started no later than the child, or else the first.
func findParent(sorted []*storedSpan, child *storedSpan) int32 {
	if child.parentID == 0 {
		return none
	}
	// next is the first span that sorts after the parent's id with the child's start.
	next := sort.Search(len(sorted), func(i int) bool {
		s := sorted[i]
		return s.id > child.parentID || s.id == child.parentID && s.start > child.start
	})
	if next > 0 && sorted[next-1].id == child.parentID {
		return int32(next - 1)
	}
	if next < len(sorted) && sorted[next].id == child.parentID {
		return int32(next)
	}
	return none
}

// cutCycles makes a root of the earliest span in each cycle of parents.
//
// It walks up from each span until it passes a root or meets a visited span, so
// all walks together take linear time. A walk that meets a span which it has
// visited itself has gone round a cycle.
func (l *linker) cutCycles() {
	for from := range int32(len(l.spans)) {
		current := from
		for current != none && l.spans[current].visitedFrom == none {
			l.spans[current].visitedFrom = from
			current = l.spans[current].parent
		}
		if current != none && l.spans[current].visitedFrom == from {
			root := l.earliestInCycle(current)
			l.spans[root].parent = none
		}
	}
}

// earliestInCycle returns the earliest span of the cycle that member lies on.
func (l *linker) earliestInCycle(member int32) int32 {
	earliest := member
	for i := l.spans[member].parent; i != member; i = l.spans[i].parent {
		if l.compareTimes(i, earliest) < 0 {
			earliest = i
		}
	}
	return earliest
}

// compareTimes orders indexes into l.spans by start, then the longer span first,
// then by id.
func (l *linker) compareTimes(i, j int32) int {
	a, b := l.spans[i].interval, l.spans[j].interval
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(i, j))
}

// chainSiblings sets firstChild and nextSibling, so that each span's children,
// and the roots, form a linked list in order of time.
func (l *linker) chainSiblings() (firstRoot int32) {
	slices.SortFunc(l.byTime, l.compareTimes)
	firstRoot = none
	// Each span goes to the front of its list, so the latest span must go first.
	for _, i := range slices.Backward(l.byTime) {
		s := &l.spans[i]
		front := &firstRoot
		if s.parent != none {
			front = &l.spans[s.parent].firstChild
		}
		s.nextSibling = *front
		*front = i
	}
	return firstRoot
}

// appendDepthFirst appends a node for each span, a parent before its children.
// The links to parents take the place of a stack.
func (l *linker) appendDepthFirst(nodes []node, firstRoot int32) []node {
	current := firstRoot
	for current != none {
		s := &l.spans[current]
		n := node{stored: s.stored, Interval: s.interval, parent: none, detached: s.detached, shifted: s.shifted}
		n.role = s.role
		if s.parent != none {
			n.parent = l.spans[s.parent].nodeIndex
			n.depth = nodes[n.parent].depth + 1
		}
		s.nodeIndex = int32(len(nodes))
		nodes = append(nodes, n)

		if s.firstChild != none {
			current = s.firstChild
		} else {
			current = l.closeSubtrees(nodes, s)
		}
	}
	return nodes
}

// closeSubtrees is called when the last of the nodes is the given leaf. It sets
// subtreeEnd for the leaf, and for each ancestor whose last descendant the leaf is.
// It returns the next span in depth-first order, or none.
func (l *linker) closeSubtrees(nodes []node, leaf *linkedSpan) (next int32) {
	s := leaf
	for {
		nodes[s.nodeIndex].subtreeEnd = int32(len(nodes))
		if s.nextSibling != none || s.parent == none {
			return s.nextSibling
		}
		s = &l.spans[s.parent]
	}
}
