package goruntime

import "github.com/spanmark/spanmark/internal/recorder/record"

// A span is handed over if another goroutine ends it than started it. This file guesses that for
// the spans that are open.

// foreseeHandOvers marks the open targets that are likely to be ended by another goroutine. That is a habit of
// the code that starts a span, so the ended spans of its name tell.
func (r *reading) foreseeHandOvers() {
	// lead has for each name how many more of its spans were handed over than were not.
	lead := map[string]int{}
	for _, s := range r.targets {
		if s.end == never {
			lead[s.name] = 0
		}
	}
	if len(lead) == 0 {
		return
	}
	since := r.from
	if r.isSnapshot() || r.cut { // These are rare enough to look through the whole ring.
		since = 0
	}
	count := func(endedElsewhere bool, step int) (isAny bool) {
		r.host.VisitSpans(since, func(s record.Span) {
			if s.End() == 0 || s.EndedElsewhere() != endedElsewhere {
				return
			}
			name := s.Name()
			if _, isOpen := lead[name]; isOpen {
				lead[name] += step
				isAny = true
			}
		})
		return isAny
	}
	// Most spans are not handed over, and most readings need not read their names. A hang's markers are
	// exported for good, so there one span that was handed over is reason enough to withhold them.
	if count(true, 1) && !r.cut {
		count(false, -1)
	}
	for _, s := range r.targets {
		isBesideAHang := r.cut && r.entangled[s.Trace] // It has not hung, so its end can be waited for.
		s.SeemsHandedOver = s.HasOutlasted || lead[s.name] > 0 || isBesideAHang
	}
}
