package gecko

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A lane is a thread on which spans nest properly, so that it has one stack at
// any moment.
type lane struct {
	spans []int32
	busy  float64 // Nanoseconds.
}

// assignLanes puts a span on its parent's lane if it fits there, inside the
// parent and after its siblings. Otherwise the span takes the first free lane.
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

	proc.lanes = make([]lane, 1)
	open := make([]openSpans, 1) // By lane.
	for _, e := range byStart {
		s := p.tree.Span(int(e.span))
		if s.Duration() == 0 {
			continue
		}
		n := p.parentLane(s, open)
		if n == none {
			n = slices.IndexFunc(open, func(o openSpans) bool { return len(o) == 0 || o[0].Interval().End <= e.start })
			if n == none && len(open) == p.maxLanes {
				continue
			}
			if n == none {
				n, open, proc.lanes = len(open), append(open, nil), append(proc.lanes, lane{})
			}
			open[n] = open[n][:0]
			proc.lanes[n].busy += float64(s.Duration())
		}
		open[n], proc.lanes[n].spans = append(open[n], s), append(proc.lanes[n].spans, e.span)
		p.places[e.span].lane = int32(n)
	}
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
	waitingFrame := p.tables.spanFrame(waitingName, proc.service, categoryWaiting)
	for _, index := range l.spans {
		s, at := p.tree.Span(int(index)), p.places[index]
		now, end := s.Interval().Start, s.Interval().End
		waitsUntil := now
		advance := func(to int64) {
			if wake := min(waitsUntil, to); now < wake {
				waiting := p.tables.stacks.add(stack{at.localStack, waitingFrame})
				p.samples.add(spantree.Interval{Start: now, End: wake}, waiting)
				now = wake
			}
			if now < to {
				p.samples.add(spantree.Interval{Start: now, End: to}, at.localStack)
				now = to
			}
		}
		for child := range s.Children() {
			ran, where := child.Interval(), p.places[child.Index()]
			if ran.Start == ran.End || child.Detached() {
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
}
