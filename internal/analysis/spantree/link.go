package spantree

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
)

// Build returns the tree of the spans added so far. The tree shares the
// builder's memory: more spans may be added and another tree built, but not
// while this one is being read.
func (b *Builder) Build() *Tree {
	t := &Tree{keys: b.keys, names: b.names.values, nodes: make([]node, 0, b.count)}
	var l linker
	groups, starts := b.byTrace()
	for _, records := range groups {
		first := len(t.nodes)
		t.nodes = l.appendTrace(t.nodes, records, starts[records[0].trace])
		t.traces = append(t.traces, Trace{t, b.traceIDs.values[records[0].trace], int32(first), int32(len(t.nodes))})
	}
	t.traceIDs, t.types = b.traceIDs.values, b.types
	t.resources = slices.SortedFunc(maps.Values(b.resources), func(x, y *Resource) int { return x.Index - y.Index })
	t.scopes = slices.SortedFunc(maps.Values(b.scopes), func(x, y *Scope) int { return x.Index - y.Index })
	t.findCriticalPath()
	return t
}

// byTrace groups the records, and orders the groups by first start. It also
// returns those starts, by the traces' numbers.
func (b *Builder) byTrace() ([][]*record, []int64) {
	counts, starts := b.surveyTraces()
	groups := make([][]*record, len(counts))
	free := make([]*record, b.count)
	for trace, n := range counts {
		groups[trace], free = free[:0:n], free[n:]
	}
	for _, page := range b.pages {
		for i := range page {
			groups[page[i].trace] = append(groups[page[i].trace], &page[i])
		}
	}
	slices.SortFunc(groups, func(x, y []*record) int {
		i, j := x[0].trace, y[0].trace
		if c := cmp.Compare(starts[i], starts[j]); c != 0 {
			return c
		}
		return bytes.Compare(b.traceIDs.values[i][:], b.traceIDs.values[j][:])
	})
	return groups, starts
}

// surveyTraces returns each trace's number of records and first start. One that
// has no times at all starts with the first of the others.
func (b *Builder) surveyTraces() (counts []int, starts []int64) {
	const unknown = -1
	earlier := func(a, b int64) int64 { return int64(min(uint64(a), uint64(b))) } // Any time is before unknown.
	counts, starts = make([]int, len(b.traceIDs.values)), slices.Repeat([]int64{unknown}, len(b.traceIDs.values))
	first := int64(unknown)
	for _, page := range b.pages {
		for i := range page {
			r := &page[i]
			start := r.interval(unknown).Start
			starts[r.trace], first = earlier(starts[r.trace], start), earlier(first, start)
			counts[r.trace]++
		}
	}
	for trace, start := range starts {
		if start == unknown {
			starts[trace] = max(first, 0)
		}
	}
	return counts, starts
}

// A linker turns one trace at a time into nodes, and reuses its memory.
type linker struct {
	spans  []pending // In order of id.
	byTime []int32
}

// pending is a span that is being linked. Its fields index linker.spans.
type pending struct {
	*record
	during                          Interval
	parent, firstChild, nextSibling int32
	visitedFrom                     int32
	node                            int32
}

const none = -1

func (l *linker) appendTrace(nodes []node, records []*record, first int64) []node {
	slices.SortFunc(records, compareRecords)
	records = slices.CompactFunc(records, func(a, b *record) bool { return a.id == b.id && *a == *b })
	l.spans, l.byTime = slices.Grow(l.spans[:0], len(records)), l.byTime[:0]
	for i, r := range records {
		l.spans = append(l.spans, pending{record: r, during: r.interval(first), parent: findParent(records, r), firstChild: none, visitedFrom: none})
		l.byTime = append(l.byTime, int32(i))
	}
	l.cutCycles()
	return l.appendDepthFirst(nodes, l.chainSiblings())
}

// compareRecords orders by id and start, and brings equal records together.
func compareRecords(a, b *record) int {
	if a.id != b.id {
		return cmp.Compare(a.id, b.id)
	}
	return cmp.Or(
		cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(a.parentID, b.parentID),
		cmp.Compare(a.name, b.name), cmp.Compare(a.kind, b.kind), cmp.Compare(a.status, b.status),
		cmp.Compare(a.resource.Index, b.resource.Index), cmp.Compare(a.scope.Index, b.scope.Index),
		strings.Compare(a.body, b.body))
}

func findParent(sorted []*record, child *record) int32 {
	if child.parentID == 0 {
		return none
	}
	later := sort.Search(len(sorted), func(i int) bool {
		r := sorted[i]
		return r.id > child.parentID || r.id == child.parentID && r.start > child.start
	})
	for _, i := range [...]int{later - 1, later} {
		if i >= 0 && i < len(sorted) && sorted[i].id == child.parentID {
			return int32(i)
		}
	}
	return none
}

// cutCycles climbs from each span until it meets one seen before. If that was
// on the same climb, it lies on a cycle.
func (l *linker) cutCycles() {
	for from := range int32(len(l.spans)) {
		at := from
		for at != none && l.spans[at].visitedFrom == none {
			l.spans[at].visitedFrom = from
			at = l.spans[at].parent
		}
		if at == none || l.spans[at].visitedFrom != from {
			continue
		}
		first := at
		for i := l.spans[at].parent; i != at; i = l.spans[i].parent {
			if l.compareTimes(i, first) < 0 {
				first = i
			}
		}
		l.spans[first].parent = none
	}
}

// compareTimes orders by start, then the longer first, then by id.
func (l *linker) compareTimes(i, j int32) int {
	a, b := l.spans[i].during, l.spans[j].during
	if a.Start != b.Start {
		return cmp.Compare(a.Start, b.Start)
	}
	return cmp.Or(cmp.Compare(b.End, a.End), cmp.Compare(i, j))
}

// chainSiblings lists each span's children, and the roots, in order of time.
func (l *linker) chainSiblings() (firstRoot int32) {
	slices.SortFunc(l.byTime, l.compareTimes)
	firstRoot = none
	for _, i := range slices.Backward(l.byTime) {
		head := &firstRoot
		if p := l.spans[i].parent; p != none {
			head = &l.spans[p].firstChild
		}
		l.spans[i].nextSibling, *head = *head, i
	}
	return firstRoot
}

func (l *linker) appendDepthFirst(nodes []node, at int32) []node {
	for at != none {
		s := &l.spans[at]
		n := node{record: s.record, Interval: s.during, parent: none}
		if s.parent != none {
			n.parent = l.spans[s.parent].node
			n.depth = nodes[n.parent].depth + 1
		}
		s.node, nodes = int32(len(nodes)), append(nodes, n)
		if s.firstChild != none {
			at = s.firstChild
			continue
		}
		for {
			nodes[s.node].after = int32(len(nodes))
			if s.nextSibling != none || s.parent == none {
				break
			}
			s = &l.spans[s.parent]
		}
		at = s.nextSibling
	}
	return nodes
}
