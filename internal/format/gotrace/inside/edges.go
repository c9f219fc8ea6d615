package inside

import (
	"maps"
	"slices"

	"github.com/spanmark/spanmark/marker"
)

// This file has the starts and ends of spans, at which a tracker decides whose findings are whose.

// Open starts a span.
func (t *Tracker) Open(s *Span, now int64) {
	g := t.goroutine(s.Goroutine)
	s.start, s.outer = now, g.innermost
	if s.outer != nil {
		s.outer.inner = s
	}
	g.innermost = s
	if s.Parent != nil {
		s.Parent.noteChildOpened(now)
	}
}

// Close ends a span, and yields its markers. If another goroutine ended it, it was handed over, and
// what its first goroutine did meanwhile belongs to the span around it there.
func (t *Tracker) Close(s *Span, now int64, endedElsewhere bool) {
	g := t.goroutine(s.Goroutine)
	if endedElsewhere {
		if s.outer == nil {
			s.own.yieldAssists(s.Goroutine, func(m marker.Marker) { t.yield(m, nil) })
		}
		s.handBack(s.outer, now)
	} else {
		s.takeBackFromInner(now)
	}
	g.remove(s)
	t.forgetIfIdle(g)
	if s.Parent != nil {
		s.Parent.noteChildClosed(now)
	}
	t.yieldAll(s, now)
	s.isClosed, s.covered = true, nil
}

// takeBackFromInner is for a span that its own goroutine ends. Those in it that outlast it were handed over.
func (s *Span) takeBackFromInner(now int64) {
	for inner := s.inner; inner != nil && inner.MayBeHandedOver; inner = inner.inner {
		inner.handBack(s, now)
		inner.SeemsHandedOver = true
	}
}

// handBack gives a span around s, which may be nil, what their goroutine did up to now and that has not had.
func (s *Span) handBack(outer *Span, now int64) {
	s.yielded.moveTo(&s.own, 0)
	switch {
	case outer != nil && outer.Done <= s.Done:
		s.own.moveTo(&outer.own, 0)
	case outer != nil && outer.Done < now:
		s.own.moveTo(&outer.own, outer.Done)
	default:
		s.own = findings{}
	}
}

func (g *goroutine) remove(s *Span) {
	if s.outer != nil {
		s.outer.inner = s.inner
	}
	if s.inner != nil {
		s.inner.outer = s.outer
	} else {
		g.innermost = s.outer
	}
	s.outer, s.inner = nil, nil
}

// Finish yields the markers of the spans that are still open. With cut, the waits that have not
// ended are among them, as far as they have come.
func (t *Tracker) Finish(now int64, cut bool) {
	ids := slices.Sorted(maps.Keys(t.goroutines))
	for _, id := range ids {
		// A goroutine that a span started may well be idle, so only an end shows that its wait mattered.
		if g := t.goroutines[id]; cut && g.innermost != nil && g.isWaiting {
			g.waiting.isOngoing = true
			g.endWait(now)
			g.isWaiting = true // That is still its state.
		}
	}
	for _, id := range ids {
		g := t.goroutines[id]
		for s := g.innermost; s != nil; s = s.outer {
			t.yieldOpen(s, now)
		}
		t.yieldOutside(g)
	}
}

// yieldOpen gives a span that seems handed over nothing of its first goroutine. That goes to the span around
// it in the same trace, or else stays unyielded.
func (t *Tracker) yieldOpen(s *Span, now int64) {
	var undecided findings
	switch {
	case !s.SeemsHandedOver && s.outer != nil:
		s.own.copyTo(&s.yielded, 0)
	case !s.SeemsHandedOver:
	case s.outer != nil && s.outer.Trace == s.Trace:
		s.own.moveTo(&s.outer.own, 0)
	default:
		s.own.moveTo(&undecided, 0)
	}
	t.yieldAll(s, now)
	s.own = undecided
}
