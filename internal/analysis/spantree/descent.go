package spantree

import (
	"math"
	"time"
)

// A Descent walks down from a span, and says for each span below it when the top
// could be waiting for that span. It is not safe for concurrent use.
type Descent struct {
	outermost Span
	// extent is the time that a span can claim at most.
	extent func(*node) Interval
	// taken is the time that the span being visited cannot claim. It holds the
	// siblings that end inside the parent, for each outliving span on the way down.
	// It is nil until that first matters.
	taken *timeSet
	steps []step
}

// NewDescent returns a Descent for walks from outermost and from the spans below it.
func NewDescent(outermost Span) *Descent {
	return &Descent{outermost: outermost, extent: func(n *node) Interval { return n.Interval }}
}

// A step is work that a walk still has to do.
type step struct {
	action action
	index  int32    // An index into Tree.nodes.
	bounds Interval // The span's extent, clipped to its ancestors.
}

type action int8

const (
	visitSpan action = iota
	// takeInside adds to Descent.taken the span's children that end inside it.
	takeInside
	// returnInside undoes takeInside.
	returnInside
)

// Walk visits the spans below top, each before its children, and enters those for
// which visit returns true. It leaves out detached spans, and those that lie
// outside an ancestor.
func (d *Descent) Walk(top Span, visit func(Span, Window) (enter bool)) {
	tree := top.tree
	d.planChildren(top, d.extent(top.node()))
	for len(d.steps) > 0 {
		next := d.steps[len(d.steps)-1]
		d.steps = d.steps[:len(d.steps)-1]
		s := Span{tree, next.index}
		switch next.action {
		case visitSpan:
			if visit(s, Window{next.bounds, d.taken}) {
				d.planChildren(s, next.bounds)
			}
		case takeInside:
			d.changeTaken(s, +1)
		case returnInside:
			d.changeTaken(s, -1)
		}
	}
}

// planChildren has the children that end inside the parent visited first. Their
// time is then taken while the children that outlive it are visited.
func (d *Descent) planChildren(parent Span, bounds Interval) {
	firstOutliving, lastInside := int64(math.MaxInt64), int64(0)
	for child := range parent.Children() {
		n := child.node()
		switch claim := d.claim(n, bounds); {
		case claim.isEmpty() || n.role == waitRole:
		case n.outlives(parent.node()):
			firstOutliving = min(firstOutliving, claim.Start)
		default:
			lastInside = max(lastInside, claim.End)
		}
	}
	contested := firstOutliving < lastInside

	// The steps are a stack, so the last to be done goes first.
	if contested {
		d.steps = append(d.steps, step{action: returnInside, index: parent.index})
	}
	if firstOutliving < math.MaxInt64 {
		d.planVisits(parent, bounds, true)
	}
	if contested {
		d.steps = append(d.steps, step{action: takeInside, index: parent.index})
	}
	d.planVisits(parent, bounds, false)
}

func (d *Descent) planVisits(parent Span, bounds Interval, outliving bool) {
	for child := range parent.Children() {
		claim := d.claim(child.node(), bounds)
		if !claim.isEmpty() && child.node().outlives(parent.node()) == outliving {
			d.steps = append(d.steps, step{visitSpan, child.index, claim})
		}
	}
}

// claim returns the part of a span's extent in which its parent can wait for it.
func (d *Descent) claim(n *node, bounds Interval) Interval {
	if n.detached {
		return Interval{}
	}
	return d.extent(n).Clip(bounds)
}

func (d *Descent) changeTaken(parent Span, by int32) {
	if d.taken == nil {
		d.taken = newTimeSet(d.edges())
	}
	for child := range parent.Children() {
		if n := child.node(); !n.detached && n.role != waitRole && !n.outlives(parent.node()) {
			d.taken.change(d.extent(n), by)
		}
	}
}

// edges returns the starts and ends of all that a walk may take.
func (d *Descent) edges() (edges []int64) {
	nodes := d.outermost.tree.nodes
	for i := d.outermost.index + 1; i < d.outermost.node().subtreeEnd; i++ {
		if extent := d.extent(&nodes[i]); !extent.isEmpty() {
			edges = append(edges, extent.Start, extent.End)
		}
	}
	return edges
}

// A Window is the time in which the top of a walk could be waiting for a span.
// It is valid only while that span is visited.
type Window struct {
	bounds Interval
	taken  *timeSet
}

// Duration returns the window's length.
func (w Window) Duration() time.Duration { return w.Overlap(w.bounds) }

// Overlap returns how much of an interval lies in the window.
func (w Window) Overlap(i Interval) time.Duration {
	i = i.Clip(w.bounds)
	return i.Duration() - w.taken.overlap(i)
}

// OwnTime returns how much of [Span.OwnTime] lies in the window.
func (w Window) OwnTime(s Span) (sum time.Duration) {
	for segment := range s.OwnSegmentsWithin(w.bounds) {
		sum += w.Overlap(segment)
	}
	return sum
}
