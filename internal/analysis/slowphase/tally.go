package slowphase

import (
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A tally adds up time by kind. Sums only grow, so the leader is always known.
type tally struct {
	sums   map[string]*sum
	leader *sum
}

type sum struct {
	kind string
	time time.Duration
	// A kind that waits knows its longest wait and its longest task.
	wait, task task
	// causes, which may be nil, divides time further. Its kinds are [Cause.Words].
	causes *tally
}

// A task is a span, with the time that it ran inside the judged one.
type task struct {
	span spantree.Span
	time time.Duration
}

// longer returns the longer of two tasks, or of equals the first in the tree.
func longer(a, b task) task {
	if b.time > a.time || b.time == a.time && b.time > 0 && b.span.Index() < a.span.Index() {
		return b
	}
	return a
}

// beats breaks a tie by name, so that no verdict depends on the order of spans.
func (s *sum) beats(other *sum) bool {
	return other == nil || s.time > other.time || s.time == other.time && s.kind < other.kind
}

func (t *tally) add(more sum) {
	if more.time <= 0 {
		return
	}
	s := t.sums[more.kind]
	if s == nil {
		if t.sums == nil {
			t.sums = map[string]*sum{}
		}
		s = &sum{kind: more.kind}
		t.sums[more.kind] = s
	}
	s.time = spantree.Add(s.time, more.time)
	s.wait, s.task = longer(s.wait, more.wait), longer(s.task, more.task)
	s.addCauses(more.causes)
	if s.beats(t.leader) {
		t.leader = s
	}
}

// absorb adds the smaller tally to the larger, which keeps a chain of judged
// spans at n log n. It uses up other.
func (t *tally) absorb(other *tally) {
	if len(other.sums) > len(t.sums) {
		*t, *other = *other, *t
	}
	for _, s := range other.sums {
		t.add(*s)
	}
}

// A walker judges spans that lie inside one another, those below before those above.
type walker struct {
	*Judge
	descent *spantree.Descent
	// done has, by a judged span's index, the tally of the spans below it.
	done map[int]*tally
	// beside has, by a wait's index, the longest sibling that ran during it.
	beside map[int]task
	// steps counts the children looked at.
	steps int
}

func (w *walker) blame(s spantree.Span) Blame {
	below := w.tallyBelow(s)
	w.done[s.Index()] = below
	winner := below.leader
	own := sum{kind: Unattributed, time: s.OwnTime()}
	if winner == nil || !w.excluded(Unattributed) && own.time > winner.time {
		own.causes = w.causesIn(s, own.time)
		winner = &own
	}
	b := Blame{Phase: winner.kind, Time: winner.time, Cause: winner.mainCause()}
	longest := winner.task
	if longest.time == 0 && winner.wait.time > 0 {
		longest = w.longestBeside(winner.wait.span)
	}
	if longest.time > 0 {
		b.Task, b.TaskTime = longest.span.Name(), longest.time
	}
	return b
}

func (w *walker) tallyBelow(top spantree.Span) *tally {
	t := new(tally)
	w.descent.Walk(top, func(s spantree.Span, window spantree.Window) bool { return w.count(t, s, window) })
	return t
}

// count adds the part of s in window, and reports whether the spans below it
// are still to be counted.
func (w *walker) count(t *tally, s spantree.Span, window spantree.Window) bool {
	awaited := window.Duration()
	if awaited == 0 || s.IsPartOfParent() {
		return false
	}
	phase := sum{kind: w.kindOf(s)}
	waits := w.waits(phase.kind)
	for child := range s.Children() {
		w.steps++
		if waits && !child.Detached() && !child.IsPartOfParent() {
			phase.task = longer(phase.task, task{child, window.Overlap(child.Interval())})
		}
	}
	if waits {
		phase.time, phase.wait = awaited, task{s, awaited}
	} else {
		phase.time = window.OwnTime(s)
		phase.causes = w.causesIn(s, phase.time)
	}
	if !w.excluded(phase.kind) {
		t.add(phase)
	}
	if below := w.done[s.Index()]; below != nil && !waits && awaited == s.Duration() {
		t.absorb(below)
		delete(w.done, s.Index())
		return false
	}
	return !waits
}

func (w *walker) kindOf(s spantree.Span) string {
	for _, key := range w.kindBy {
		if v, ok := s.Attributes().Get(key); ok {
			return v.String()
		}
		if v, ok := s.Resource().Attributes.Get(key); ok {
			return v.String()
		}
	}
	return s.Name()
}

func (w *walker) longestBeside(wait spantree.Span) task {
	longest, known := w.beside[wait.Index()]
	if known {
		return longest
	}
	parent, _ := wait.Parent()
	for s := range parent.Children() {
		ranBeside := s.Interval().Clip(wait.Interval()).Duration() > 0
		if ranBeside && !s.Detached() && !s.IsPartOfParent() && !w.waits(w.kindOf(s)) {
			longest = longer(longest, task{s, s.Interval().Clip(parent.Interval()).Duration()})
		}
	}
	w.beside[wait.Index()] = longest
	return longest
}
