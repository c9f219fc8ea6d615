package gecko

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A lane is a thread on which spans nest properly, so that it has one stack at
// any moment.
type lane struct {
	spans []int32
	busy  float64 // Nanoseconds.
	// owner is the trace that stands for a thread of the program, if the lane was made for one.
	owner pcommon.TraceID
	// name is that of the program's thread, if all spans of the lane ran on one.
	name    string
	markers []drawing
}

// assignLanes puts a span on its parent's lane if it fits there, inside the
// parent and after its siblings. Otherwise the span takes a free lane. A wait needs
// none: it gets its time on the lane of its parent.
func (p *profile) assignLanes(proc *process) {
	type entry struct {
		start int64
		span  int32
	}
	byStart := make([]entry, len(proc.spans))
	for i, index := range proc.spans {
		byStart[i] = entry{p.tree.Span(int(index)).Interval().Start, index}
	}
	slices.SortFunc(byStart, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.span, b.span))
	})

	var open []openSpans // By lane.
	for _, e := range byStart {
		s := p.tree.Span(int(e.span))
		if s.Duration() == 0 || s.IsPartOfParent() {
			continue
		}
		n := p.parentLane(s, open)
		if n == none {
			owner := p.owner(s)
			n = p.freeLane(proc, open, e.start, owner)
			if n == none {
				continue
			}
			if n == len(open) {
				open = append(open, nil)
				proc.lanes = append(proc.lanes, lane{owner: owner})
			}
			open[n] = open[n][:0]
			proc.lanes[n].busy += float64(s.Duration())
		}
		open[n], proc.lanes[n].spans = append(open[n], s), append(proc.lanes[n].spans, e.span)
		p.places[e.span].lane = int32(n)
	}
	if len(proc.lanes) == 0 {
		proc.lanes = make([]lane, 1)
	}
}

// owner returns the span's trace if that stands for one thread of the program, or else zeros.
func (p *profile) owner(s spantree.Span) pcommon.TraceID {
	if _, ok := p.threadNames[s.TraceID()]; ok {
		return s.TraceID()
	}
	return pcommon.TraceID{}
}

// freeLane returns a lane of the same owner that is free from start on, or else the
// number of a new lane. Where there may be no more, it returns any free lane, or none.
func (p *profile) freeLane(proc *process, open []openSpans, start int64, owner pcommon.TraceID) int {
	shared := none
	for n, running := range open {
		if running[0].Interval().End > start {
			continue
		}
		if proc.lanes[n].owner == owner {
			return n
		}
		if shared == none {
			shared = n
		}
	}
	if len(open) < p.maxLanes {
		return len(open)
	}
	return shared
}

// openSpans are the spans of a lane that may still be running, outermost first.
type openSpans []spantree.Span

// parentLane returns the lane of the span's parent if the span fits there.
func (p *profile) parentLane(s spantree.Span, open []openSpans) int {
	parent, ok := s.Parent()
	if !ok || s.Detached() || s.Interval().End > parent.Interval().End {
		return none
	}
	at := p.places[parent.Index()]
	if at.process != p.places[s.Index()].process || at.lane == none {
		return none
	}
	// The parent is still running, so this stops at it or before.
	running := open[at.lane]
	for running[len(running)-1].Interval().End <= s.Interval().Start {
		running = running[:len(running)-1]
	}
	if open[at.lane] = running; running[len(running)-1] != parent {
		return none
	}
	return int(at.lane)
}

// waitingName is a frame for the time in which a span's only running children
// are on other lanes or in other services. It keeps that time out of the span's
// self time.
const waitingName = "(waiting)"

func (p *profile) sampleLane(proc *process, l lane) {
	waitingFrame := p.tables.spanFrame(waitingName, proc.resource, categoryWaiting)
	for _, index := range l.spans {
		s := p.tree.Span(int(index))
		p.sampleSelf(s, p.places[index].localStack, s.Interval())
		for wait := range s.Waits() {
			if !wait.Detached() {
				p.sampleSelf(wait, p.places[wait.Index()].localStack, s.Interval())
			}
		}
		p.sampleWaiting(s, waitingFrame)
	}
}

// sampleWaiting samples the time in which a span waits only for children that are not on its lane.
func (p *profile) sampleWaiting(s spantree.Span, waitingFrame frameIndex) {
	at := p.places[s.Index()]
	now, end := s.Interval().Start, s.Interval().End
	waitsUntil := now
	advance := func(to int64) {
		if wake := min(waitsUntil, to); now < wake {
			waiting := p.tables.stacks.add(stack{at.localStack, waitingFrame})
			p.samples.add(spantree.Interval{Start: now, End: wake}, waiting)
		}
		now = max(now, to)
	}
	for child := range s.Children() {
		ran, where := child.Interval(), p.places[child.Index()]
		if ran.Start == ran.End || child.Detached() || child.IsWait() {
			continue
		}
		here := where.process == at.process && where.lane == at.lane
		if here || ran.Start > waitsUntil {
			advance(min(ran.Start, end))
		}
		if here {
			now = max(now, ran.End)
		} else {
			waitsUntil = max(waitsUntil, ran.End)
		}
	}
	advance(end)
}
