package inside

import "slices"

// Held is what a tracker has found in an open span, for the tracker that goes on with it. Only a span's
// end shows whether it was handed over, and so whose findings they are.
type Held struct{ own, background findings }

// IsEmpty reports whether nothing was found.
func (h *Held) IsEmpty() bool { return h.own.isEmpty() && h.background.isEmpty() }

func (f *findings) isEmpty() bool {
	return len(f.long)+len(f.samples) == 0 && f.short == [causeCount]int64{}
}

// Found counts the waits and stacks that the span has, and that are yet to be yielded.
func (s *Span) Found() int {
	return len(s.own.long) + len(s.own.samples) + len(s.background.long) + len(s.background.samples)
}

// Hold returns a copy of what has been found in an open span. That refers to no span of this tracker.
func (s *Span) Hold() Held {
	held := Held{s.own.clone(), s.background.clone()}
	for _, waits := range [][]*wait{held.own.long, held.background.long} {
		for i, w := range waits {
			if !w.isHeld {
				waits[i] = s.held(*w)
			}
		}
	}
	return held
}

// Restore gives a span what was held of it. Call it before any event.
func (s *Span) Restore(held Held) { s.own, s.background = held.own.clone(), held.background.clone() }

// held judges a wait for each span that may get it, while the spans that tell are at hand.
func (s *Span) held(w wait) *wait {
	for depth, owner := 0, s; owner != nil && depth < maxAncestors; depth, owner = depth+1, owner.outer {
		if owner.isOwnWork(&w) {
			w.ownWorkOf = append(w.ownWorkOf, owner.ID)
		}
	}
	w.isHeld, w.endedBy, w.behind = true, w.endedBy.detached(), w.behind.detached()
	return &w
}

// detached returns what a marker needs of a hold, which may be nil.
func (h *hold) detached() *hold {
	if h == nil {
		return nil
	}
	alone := &hold{period: h.period, stack: h.stack}
	if h.span != nil {
		alone.span = &Span{Trace: h.span.Trace, ID: h.span.ID}
	}
	return alone
}

// clone shares the waits, which do not change once they have ended.
func (f *findings) clone() findings {
	copied := findings{long: slices.Clone(f.long), short: f.short}
	for stack, s := range f.samples {
		copied.addSamples(stack, *s)
	}
	return copied
}
