package spantree

import (
	"slices"
	"time"
)

// A timeSet is a union of intervals, which can be added and taken out again. It is
// a segment tree, so each step takes logarithmic time and recurses only that deep.
// A nil timeSet is empty.
type timeSet struct {
	edges []int64 // Sorted and distinct. Each interval of the set starts and ends at one.
	cells []cell
}

// A cell stands for the time between two edges. Unless those are neighbours, it
// has two halves.
type cell struct {
	// count is how many intervals cover the whole cell, but not the cell above it.
	count int32
	// covered is how much of the cell is covered by those, or by the halves' intervals.
	covered time.Duration
}

// A cellRef is a cell's index, and the indexes of its two edges.
type cellRef struct{ index, from, to int }

func (c cellRef) hasHalves() bool { return c.to-c.from > 1 }

// halves relies on cells being in depth-first order.
func (c cellRef) halves() (first, second cellRef) {
	middle := (c.from + c.to) / 2
	return cellRef{c.index + 1, c.from, middle}, cellRef{c.index + 2*(middle-c.from), middle, c.to}
}

// newTimeSet returns an empty set. It needs two distinct edges, and keeps the slice.
func newTimeSet(edges []int64) *timeSet {
	slices.Sort(edges)
	edges = slices.Compact(edges)
	return &timeSet{edges, make([]cell, 2*len(edges))}
}

func (t *timeSet) top() cellRef { return cellRef{0, 0, len(t.edges) - 1} }

func (t *timeSet) timeOf(c cellRef) Interval { return Interval{t.edges[c.from], t.edges[c.to]} }

// change adds an interval if by is 1, and takes it out again if by is -1.
func (t *timeSet) change(i Interval, by int32) { t.changeIn(t.top(), i, by) }

func (t *timeSet) changeIn(c cellRef, i Interval, by int32) {
	whole := t.timeOf(c)
	part := i.Clip(whole)
	if part.isEmpty() {
		return
	}
	own := &t.cells[c.index]
	first, second := c.halves()
	if part == whole {
		own.count += by
	} else {
		t.changeIn(first, part, by)
		t.changeIn(second, part, by)
	}
	switch {
	case own.count > 0:
		own.covered = whole.Duration()
	case c.hasHalves():
		own.covered = t.cells[first.index].covered + t.cells[second.index].covered
	default:
		own.covered = 0
	}
}

// overlap returns how much of an interval is in the set.
func (t *timeSet) overlap(i Interval) time.Duration {
	if t == nil {
		return 0
	}
	return t.overlapIn(t.top(), i)
}

func (t *timeSet) overlapIn(c cellRef, i Interval) time.Duration {
	whole, covered := t.timeOf(c), t.cells[c.index].covered
	switch part := i.Clip(whole); {
	case part.isEmpty() || covered == 0:
		return 0
	case covered == whole.Duration():
		return part.Duration()
	case part == whole:
		return covered
	}
	first, second := c.halves()
	return t.overlapIn(first, i) + t.overlapIn(second, i)
}

// appendFree appends, in order, the parts of an interval that are not in the set.
func (t *timeSet) appendFree(dst []Interval, i Interval) []Interval {
	cursor := i.Start
	t.eachCovered(t.top(), i, func(covered Interval) {
		if cursor < covered.Start {
			dst = append(dst, Interval{cursor, covered.Start})
		}
		cursor = covered.End
	})
	if cursor < i.End {
		dst = append(dst, Interval{cursor, i.End})
	}
	return dst
}

// eachCovered visits, in order, the parts of an interval that lie in a cell and in the set.
func (t *timeSet) eachCovered(c cellRef, i Interval, visit func(Interval)) {
	whole, covered := t.timeOf(c), t.cells[c.index].covered
	switch part := i.Clip(whole); {
	case part.isEmpty() || covered == 0:
	case covered == whole.Duration():
		visit(part)
	default:
		first, second := c.halves()
		t.eachCovered(first, i, visit)
		t.eachCovered(second, i, visit)
	}
}
