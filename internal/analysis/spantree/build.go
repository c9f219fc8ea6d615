package spantree

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
)

// Build returns the tree of the spans added so far. The tree shares the
// builder's memory: more spans may be added and another tree built, but not
// while this one is being read.
func (b *Builder) Build() *Tree {
	t := &Tree{
		nodes:      make([]node, 0, b.spanCount),
		traceIDs:   b.traceIDs.values,
		names:      b.names.values,
		keys:       b.keys,
		resources:  slices.SortedFunc(maps.Values(b.resources), func(x, y *Resource) int { return x.Index - y.Index }),
		scopes:     slices.SortedFunc(maps.Values(b.scopes), func(x, y *Scope) int { return x.Index - y.Index }),
		typeScopes: b.typeScopes,
		hasInsides: b.keys != nil && slices.ContainsFunc(b.keys.names, isInsideKey),
	}
	spanCounts, starts := b.measureTraces()
	groups := b.groupByTrace(spanCounts)
	b.sortByStart(groups, starts)

	l := linker{tree: t, linksWithin: b.linksWithin, keepSkew: b.KeepSkew}
	for _, spans := range groups {
		traceIndex := spans[0].traceIndex
		trace := Trace{tree: t, id: t.traceIDs[traceIndex], from: int32(len(t.nodes))}
		t.nodes = l.appendTrace(t.nodes, spans, starts[traceIndex])
		trace.to = int32(len(t.nodes))
		t.traces = append(t.traces, trace)
	}
	if len(t.shifts) > 0 {
		t.sortTracesAgain()
	}
	if t.hasInsides {
		t.divideAmongWaits()
	}
	t.markCriticalPaths()
	return t
}

// sortTracesAgain restores the order by start, which correcting a clock can upset.
func (t *Tree) sortTracesAgain() {
	compare := func(a, b Trace) int { return cmp.Compare(t.nodes[a.from].Start, t.nodes[b.from].Start) }
	if slices.IsSortedFunc(t.traces, compare) {
		return
	}
	slices.SortStableFunc(t.traces, compare)
	sorted := make([]node, 0, len(t.nodes))
	for i := range t.traces {
		trace := &t.traces[i]
		distance := int32(len(sorted)) - trace.from
		for _, n := range t.nodes[trace.from:trace.to] {
			n.subtreeEnd += distance
			if n.parent != none {
				n.parent += distance
			}
			sorted = append(sorted, n)
		}
		trace.from += distance
		trace.to += distance
	}
	t.nodes = sorted
}

// unknownTime stands for the start of a span or a trace that has no times at all.
// Real times are never negative.
const unknownTime = -1

// earlier returns the earlier of two times, and unknownTime only if both are unknown.
func earlier(a, b int64) int64 {
	// As an unsigned number, unknownTime is greater than every real time.
	return int64(min(uint64(a), uint64(b)))
}

// measureTraces returns, by trace index, each trace's number of spans and its
// earliest start. A trace that has no times at all starts with the earliest of
// the other traces, so that it does not stretch the tree back to 1970.
func (b *Builder) measureTraces() (spanCounts []int, starts []int64) {
	traceCount := len(b.traceIDs.values)
	spanCounts = make([]int, traceCount)
	starts = slices.Repeat([]int64{unknownTime}, traceCount)
	earliest := int64(unknownTime)
	for _, page := range b.pages {
		for i := range page {
			s := &page[i]
			start := s.repairedInterval(unknownTime).Start
			starts[s.traceIndex] = earlier(starts[s.traceIndex], start)
			earliest = earlier(earliest, start)
			spanCounts[s.traceIndex]++
		}
	}
	if earliest == unknownTime {
		earliest = 0
	}
	for traceIndex, start := range starts {
		if start == unknownTime {
			starts[traceIndex] = earliest
		}
	}
	return spanCounts, starts
}

// groupByTrace returns the spans of each trace, by trace index. No group is empty.
func (b *Builder) groupByTrace(spanCounts []int) [][]*storedSpan {
	// The groups are cut from one allocation, each with just the capacity it needs.
	groups := make([][]*storedSpan, len(spanCounts))
	free := make([]*storedSpan, b.spanCount)
	for traceIndex, count := range spanCounts {
		groups[traceIndex] = free[:0:count]
		free = free[count:]
	}
	for _, page := range b.pages {
		for i := range page {
			s := &page[i]
			groups[s.traceIndex] = append(groups[s.traceIndex], s)
		}
	}
	return groups
}

// sortByStart orders groups of spans by the start of their trace, and then by
// trace id. The starts are given by trace index.
func (b *Builder) sortByStart(groups [][]*storedSpan, starts []int64) {
	ids := b.traceIDs.values
	slices.SortFunc(groups, func(x, y []*storedSpan) int {
		i, j := x[0].traceIndex, y[0].traceIndex
		if starts[i] != starts[j] {
			return cmp.Compare(starts[i], starts[j])
		}
		return bytes.Compare(ids[i][:], ids[j][:])
	})
}
