package inside

import (
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// Held is what a tracker has found in an open span, for the tracker that goes on with it. Only a span's
// end shows whether it was handed over, and so whose findings they are.
type Held struct {
	own, background findings
	// ongoing is nil unless the span's goroutine was in a long wait. It has that wait as far as it had come.
	ongoing      *wait
	hasOutlasted bool
}

// Len counts the waits, stacks and assists.
func (h *Held) Len() int { return h.own.len() + h.background.len() }

// Hold returns a copy of what has been found in an open span. Call [Tracker.YieldBackgroundWaits] first.
// The copy then refers to no span of this tracker.
func (t *Tracker) Hold(s *Span, now int64) Held {
	held := Held{own: s.own.clone(), background: s.background.clone(), hasOutlasted: s.HasOutlasted}
	for i, w := range held.own.long {
		if !w.isHeld {
			held.own.long[i] = s.held(*w)
		}
	}
	if g := t.goroutine(s.Goroutine); g.innermost == s && g.isWaiting {
		w := g.waitIn(s, now)
		w.isOngoing = true
		if w.duration() >= LongWait {
			held.ongoing = s.held(w)
		}
	}
	return held
}

// Restore gives a span what was held of it. Call it before any event. hasGap says that the events do not
// go on where the earlier ones ended, so that the end of a wait which was under way then may never be seen.
func (s *Span) Restore(held Held, hasGap bool) {
	s.own, s.background, s.HasOutlasted = held.own.clone(), held.background.clone(), held.hasOutlasted
	s.isRestored = true
	if hasGap && held.ongoing != nil {
		s.own.long = append(s.own.long, held.ongoing)
	}
}

// Inherit gives a span what was held for another span in it, which becomes an origin. Call it before any event.
func (s *Span) Inherit(held Held, from record.IDs) {
	held.own.copyTo(&s.own, 0)
	held.background.copyTo(&s.background, 0)
	s.own.addOrigin(from)
}

// Outlast is for a restored span that has outlasted one which the tracker is not given. What its own goroutine
// has done goes to the heir of that one, which may be nil. Call it before any event.
func (s *Span) Outlast(heir *Span) {
	s.handBack(heir, s.Done)
	s.HasOutlasted = true
}

// DropOwnWork forgets the waits of an open span that no span would get, wherever it ends.
func (s *Span) DropOwnWork() {
	s.own.long = slices.DeleteFunc(s.own.long, func(w *wait) bool {
		for owner := range s.possibleOwners {
			if !owner.isOwnWork(w) {
				return false
			}
		}
		return true
	})
}

// possibleOwners yields the span, and those that its findings may be handed back to.
func (s *Span) possibleOwners(yield func(*Span) bool) {
	for depth := 0; s != nil && depth < maxAncestors && yield(s); depth++ {
		s = s.outer
	}
}

// held judges a wait for each span that may get it, while the spans that tell are at hand.
func (s *Span) held(w wait) *wait {
	for owner := range s.possibleOwners {
		if owner.isOwnWork(&w) {
			w.ownWorkOf = append(w.ownWorkOf, owner.ID)
		}
	}
	w.isHeld, w.endedBy, w.behind = true, w.endedBy.detached(), w.behind.detached()
	return &w
}

// detached returns what a marker needs of a turn, which may be nil.
func (t *turn) detached() *turn {
	if t == nil {
		return nil
	}
	alone := &turn{period: t.period, stack: t.stack}
	if t.span != nil {
		alone.span = &Span{Trace: t.span.Trace, ID: t.span.ID}
	}
	return alone
}
