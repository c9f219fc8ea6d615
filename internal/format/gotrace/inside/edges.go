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
	// A program can give a span an end that lies before the earlier tracker stopped.
	if isBackdated := s.isRestored && now < s.Done; isBackdated && g.innermost != nil && g.innermost.isRestored {
		s.own.moveLaterTo(&g.innermost.own, now)
	}
	t.forgetIfIdle(g)
	if s.Parent != nil {
		s.Parent.noteChildClosed(now)
	}
	t.yieldAll(s, now)
	s.isClosed, s.covered = true, nil
}

// takeBackFromInner is for a span that its own goroutine ends. Those in it that outlast it were handed over.
// If an earlier tracker has seen that end already, what they hold is from the time after it.
func (s *Span) takeBackFromInner(now int64) {
	for inner := s.inner; inner != nil && inner.MayBeHandedOver; inner = inner.inner {
		if holdsLaterTime := inner.isRestored && inner.Done >= now && !s.isRestored; !holdsLaterTime {
			inner.handBack(s, now)
		}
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
func (t *Tracker) Finish(now int64) {
	for _, g := range t.cutWaits(now) {
		for s := g.innermost; s != nil; s = s.outer {
			var withheld findings
			if s.SeemsHandedOver {
				withheld, s.own = s.own, findings{}
			}
			t.yieldAll(s, now)
			s.own = withheld
		}
		t.yieldOutside(g)
	}
}

// Guess is Finish, but withholds nothing. A span that seems handed over hands back if a span around it would
// yield that. Otherwise it yields all itself, since the guess may be wrong.
func (t *Tracker) Guess(now int64) {
	for _, g := range t.cutWaits(now) {
		for s := g.innermost; s != nil; {
			owner := s.likelyOwner()
			for ; s != owner; s = s.outer {
				if owner != nil && !owner.IsForOuter {
					s.handBack(s.outer, now)
				}
				t.yieldAll(s, now)
			}
			if owner != nil {
				t.yieldAll(owner, now)
				s = owner.outer
			}
		}
	}
}

// likelyOwner returns the innermost span, from s outwards, that does not seem handed over. It may be nil.
func (s *Span) likelyOwner() *Span {
	for s != nil && s.SeemsHandedOver {
		s = s.outer
	}
	return s
}

// cutWaits gives open spans the waits that their own goroutines are in. It returns all goroutines, in order.
func (t *Tracker) cutWaits(now int64) (all []*goroutine) {
	for _, id := range slices.Sorted(maps.Keys(t.goroutines)) {
		g := t.goroutines[id]
		// A goroutine that a span started may well be idle, so only an end shows that its wait mattered.
		if g.innermost != nil && g.isWaiting {
			g.waiting.isOngoing = true
			g.endWait(now)
			g.isWaiting = true // That is still its state.
		}
		all = append(all, g)
	}
	return all
}
