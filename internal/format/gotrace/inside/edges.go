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
	if s.outer != nil && s.IsForOuter {
		s.Done, s.CutAt = s.outer.Done, s.outer.CutAt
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
		inner.HasOutlasted = true
	}
}

// handBack moves what the span's own goroutine did to a span around it, which may be nil. It drops what is
// from before that span's Done.
func (s *Span) handBack(outer *Span, now int64) {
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

// Finish yields the markers of the spans that are still open, with the waits that have not ended as far as they
// have come. A span that seems handed over yields nothing of its own goroutine, and still has that afterwards.
func (t *Tracker) Finish(now int64) { t.finish(now, func(*Span) {}) }

// Guess is Finish, but a span that seems handed over first hands back.
func (t *Tracker) Guess(now int64) { t.finish(now, func(s *Span) { s.handBack(s.outer, now) }) }

func (t *Tracker) finish(now int64, ifHandedOver func(*Span)) {
	ids := slices.Sorted(maps.Keys(t.goroutines))
	for _, id := range ids {
		// A goroutine that a span started may well be idle, so only an end shows that its wait mattered.
		if g := t.goroutines[id]; g.innermost != nil && g.isWaiting {
			g.waiting.isOngoing = true
			g.endWait(now)
			g.isWaiting = true // That is still its state.
		}
	}
	for _, id := range ids {
		g := t.goroutines[id]
		for s := g.innermost; s != nil; s = s.outer {
			var withheld findings
			if s.SeemsHandedOver {
				ifHandedOver(s)
				withheld, s.own = s.own, findings{}
			}
			t.yieldAll(s, now)
			s.own = withheld
		}
		t.yieldOutside(g)
	}
}
