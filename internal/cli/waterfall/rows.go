package waterfall

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// leastFolded is how many repeats make a fold.
const leastFolded = 3

// A row stands for one span, or for several that are folded.
type row struct {
	// spans are in the tree's order.
	spans []spantree.Span
	// nested says that each span is the only child of the one before.
	nested bool
	// rest says that the row stands for what did not fit: whole subtrees.
	rest bool
	// covered is the union of the spans.
	covered []spantree.Interval
	time    time.Duration

	weight   float64
	parent   *row
	children []*row
	shown    bool
	// hidden counts the children that are not shown.
	hidden int
}

func newRow(spans []spantree.Span) *row {
	r := &row{spans: spans}
	for _, s := range spans {
		r.covered = append(r.covered, s.Interval())
	}
	slices.SortFunc(r.covered, func(a, b spantree.Interval) int { return cmp.Compare(a.Start, b.Start) })
	union := r.covered[:1]
	for _, next := range r.covered[1:] {
		if last := &union[len(union)-1]; next.Start <= last.End {
			last.End = max(last.End, next.End)
		} else {
			union = append(union, next)
		}
	}
	r.covered = union
	for _, part := range union {
		r.time += part.Duration()
	}
	return r
}

// spansOf yields every span that the row stands for.
func (c *Chart) spansOf(r *row) iter.Seq[spantree.Span] {
	return func(yield func(spantree.Span) bool) {
		for _, s := range r.spans {
			for i := s.Index(); i <= r.lastIndex(s); i++ {
				if !yield(c.tree.Span(i)) {
					return
				}
			}
		}
	}
}

// has reports whether the row stands for a span.
func (r *row) has(wanted spantree.Span) bool {
	return slices.ContainsFunc(r.spans, func(s spantree.Span) bool {
		return s.Index() <= wanted.Index() && wanted.Index() <= r.lastIndex(s)
	})
}

// lastIndex returns the index of the last span that s, one of the row's, stands for.
func (r *row) lastIndex(s spantree.Span) int {
	if r.rest {
		return s.Index() + s.Descendants()
	}
	return s.Index()
}

// sumCriticalTime makes running sums, so that any subtree's time is a difference.
func (c *Chart) sumCriticalTime() {
	var sum time.Duration
	c.criticalSums = append(c.criticalSums[:0], sum)
	for s := range c.Trace.Spans() {
		sum += s.CriticalTime()
		c.criticalSums = append(c.criticalSums, sum)
	}
}

// criticalIn returns the critical time of s and the spans below it.
func (c *Chart) criticalIn(s spantree.Span) time.Duration {
	i := s.Index() - c.first
	return c.criticalSums[i+s.Descendants()+1] - c.criticalSums[i]
}

// choose returns a row above the trace's roots. It shows the weightiest row
// whose parent is shown, again and again, until the rows are used up. Waits that took
// little of their parent stay among the rest.
func (c *Chart) choose() *row {
	top := &row{shown: true}
	var waiting rowHeap
	lines := 0
	offer := func(parent *row, spans []spantree.Span) {
		parent.children = c.fold(spans, len(parent.spans) > 1 && !parent.nested)
		if parent.hidden = len(parent.children); parent.hidden > 0 {
			lines++
		}
		for _, r := range parent.children {
			r.parent, r.weight = parent, c.weigh(r)
			isMinorWait := r.spans[0].IsPartOfParent() && !c.isTelling(r.time, parent)
			if !isMinorWait || c.options.Unfold {
				heap.Push(&waiting, r)
			}
		}
	}
	offer(top, slices.Collect(c.Trace.Roots()))
	for waiting.Len() > 0 && (c.options.Rows == 0 || lines < c.options.Rows || top.hidden == len(top.children)) {
		r := heap.Pop(&waiting).(*row)
		r.shown = true
		// The last child takes the line that stood for the rest.
		if r.parent.hidden--; r.parent.hidden > 0 {
			lines++
		}
		offer(r, r.below())
	}
	return top
}

// below returns the children of the row's spans.
func (r *row) below() (children []spantree.Span) {
	spans := r.spans
	if r.nested {
		spans = spans[len(spans)-1:]
	}
	for _, s := range spans {
		children = slices.AppendSeq(children, s.Children())
	}
	return children
}

// weigh prefers what is long, what is on the critical path, and what leads to trouble.
func (c *Chart) weigh(r *row) float64 {
	weight := float64(r.time)
	troubled := false
	for _, s := range r.tops() {
		weight += float64(c.criticalIn(s))
		troubled = troubled || c.troubleIn(s) != trouble{}
	}
	if troubled {
		weight += float64(c.When.Duration())/4 + 1
	}
	return weight
}

// tops returns the spans of the row that are not inside another of them.
func (r *row) tops() []spantree.Span {
	if r.nested {
		return r.spans[:1]
	}
	return r.spans
}

// A likeness is what repeats share. Client spans are often all named alike, so
// it includes the other services that a span calls.
type likeness struct {
	service, name, calls   string
	detached, partOfParent bool
}

func likenessOf(s spantree.Span) likeness {
	var calls []string
	for child := range s.Children() {
		if child.Service() != s.Service() {
			calls = append(calls, child.Service())
		}
	}
	slices.Sort(calls)
	called := strings.Join(slices.Compact(calls), "\x00")
	return likeness{s.Service(), s.Name(), called, s.Detached(), s.IsPartOfParent()}
}

// fold makes rows of siblings or, below a fold, of cousins. Waits of one name always share a
// row, and a carrier of samples gets none.
func (c *Chart) fold(spans []spantree.Span, cousins bool) (rows []*row) {
	groups := map[likeness][]spantree.Span{}
	for _, s := range spans {
		isCarrier := s.IsPartOfParent() && !s.IsWait()
		if c.options.Unfold {
			rows = append(rows, newRow([]spantree.Span{s}))
		} else if !isCarrier {
			like := likenessOf(s)
			groups[like] = append(groups[like], s)
		}
	}
	for _, group := range groups {
		if group[0].IsPartOfParent() {
			rows = append(rows, newRow(group))
			continue
		}
		if i := outlier(group); i >= 0 && !cousins {
			rows = append(rows, recursion(group[i]))
			group = slices.Delete(group, i, i+1)
		}
		if len(group) >= leastFolded || cousins && len(group) > 1 {
			rows = append(rows, newRow(group))
			continue
		}
		for _, s := range group {
			rows = append(rows, recursion(s))
		}
	}
	slices.SortFunc(rows, func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.covered[0].Start, b.covered[0].Start), a.spans[0].Index()-b.spans[0].Index())
	})
	return rows
}

// outlier returns the index of a span that took longer than all the others
// together, or -1. A fold must not hide it.
func outlier(group []spantree.Span) int {
	var sum time.Duration
	longest := 0
	for i, s := range group {
		if sum = spantree.Add(sum, s.Duration()); s.Duration() > group[longest].Duration() {
			longest = i
		}
	}
	if d := group[longest].Duration(); d > sum-d {
		return longest
	}
	return -1
}

// recursion returns the row of s, with any run of only children of its name.
func recursion(s spantree.Span) *row {
	run := []spantree.Span{s}
	for last := s; last.Descendants() > 0; run = append(run, last) {
		var child spantree.Span
		for child = range last.Children() {
			break
		}
		if child.Descendants() != last.Descendants()-1 || child.Name() != s.Name() || child.Service() != s.Service() {
			break
		}
		last = child
	}
	if len(run) < leastFolded {
		return newRow(run[:1])
	}
	r := newRow(run)
	r.nested = true
	return r
}

// visible returns the children that are shown, and one row for the rest.
func (r *row) visible() (rows []*row) {
	var rest []spantree.Span
	for _, child := range r.children {
		if child.shown {
			rows = append(rows, child)
		} else {
			rest = append(rest, child.tops()...)
		}
	}
	if len(rest) > 0 {
		more := newRow(rest)
		// A lone leaf takes no more room than the line that would stand for it.
		more.rest = len(rest) > 1 || rest[0].Descendants() > 0
		rows = append(rows, more)
	}
	return rows
}

// A rowHeap has the weightiest row on top.
type rowHeap []*row

func (h rowHeap) Len() int      { return len(h) }
func (h rowHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *rowHeap) Push(r any)   { *h = append(*h, r.(*row)) }

func (h rowHeap) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[j].weight, h[i].weight), h[i].spans[0].Index()-h[j].spans[0].Index()) < 0
}

func (h *rowHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
