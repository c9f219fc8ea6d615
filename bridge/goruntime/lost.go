package goruntime

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// The ring can lose a span while the window still has its time, and the span around it is yet to be read. That one
// must get all that the lost span has not had, and nothing that it has.

// rememberOutlines notes the targets that have got markers, and forgets the spans that ended before the window.
// An open span has only had its background's waits. Its outline has mayBeHandedOver, so the span around gets the rest.
func (r *reading) rememberOutlines(written []placement) {
	for _, at := range written {
		if at.span != nil && at.marker.Schema != inside.PauseSchema { // Each request gets a pause anyway.
			r.outlines[at.span.IDs()] = at.span.outline(at.span.reading.until)
		}
	}
	for _, s := range r.targets {
		if _, hasHadMarkers := r.outlines[s.IDs()]; hasHadMarkers {
			r.outlines[s.IDs()] = s.outline(r.until)
		}
	}
	if !r.isStopped() {
		maps.DeleteFunc(r.outlines, func(_ record.IDs, o outline) bool { return o.end < r.windowStart })
	}
}

// noteLostSpans is called once the ring's spans are noted. It adds the others that have had markers, and are needed.
func (r *reading) noteLostSpans(isNeeded func(ids record.IDs, goroutine int64, during period) bool) {
	for ids, o := range r.outlines {
		// A snapshot finds the assists of all goroutines, and puts those that lie in no span on a track.
		mayHaveAssists := r.isSnapshot() && o.end > r.tracksFrom() && r.spans[ids] == nil
		if mayHaveAssists || isNeeded(ids, o.goroutine, o.period) {
			r.add(ids, o).isLost = true
		}
	}
}

// hasLost reports whether a span with a bookmark is one that the reading would explain, if the ring had it.
func (r *reading) hasLost(ids record.IDs) bool {
	s := r.spans[ids]
	return r.takes(ids.Trace) && (s == nil || s.isLost)
}

// inheritFromLostSpans takes spans in order of start. It drops the bookmarks of those that have ended and left the
// ring. Whoever ended such a span, its goroutine's time was the surrounding one's too, which gets what was held.
// A span that seemed handed over is no such heir, since it is likely to have none of its goroutine's time.
func (r *reading) inheritFromLostSpans(spans []*span) {
	resumed, heirs := map[int64][]*span{}, map[int64][]*span{}
	for _, s := range spans {
		if !s.isTarget || s.resumed == nil {
			continue
		}
		resumed[s.Goroutine] = append(resumed[s.Goroutine], s)
		if !s.resumed.seemedHandedOver {
			heirs[s.Goroutine] = append(heirs[s.Goroutine], s)
		}
	}
	for ids, lost := range r.bookmarks {
		if !r.hasLost(ids) {
			continue
		}
		delete(r.bookmarks, ids)
		var heir *inside.Span
		if around, _ := splitAtStart(heirs[lost.goroutine], lost.start); len(around) > 0 {
			heir = &around[len(around)-1].Span
			heir.Inherit(lost.held, ids)
		}
		_, within := splitAtStart(resumed[lost.goroutine], lost.start)
		confirmGuess(lost, within, heir)
	}
}

// confirmGuess takes the spans that started after a lost one. The last reading has shown the findings of those
// that seemed handed over under the lost span. They have outlasted it, so those findings share its fate.
func confirmGuess(lost *bookmark, later []*span, heir *inside.Span) {
	for _, s := range later {
		if lost.seemedHandedOver || !s.resumed.seemedHandedOver || s.resumed.at != lost.at {
			return
		}
		s.Outlast(heir)
	}
}

// splitAtStart takes spans in order of start, and returns those that started before a time and the others.
func splitAtStart(spans []*span, time int64) (before, others []*span) {
	byStart := func(s *span, start int64) int { return cmp.Compare(s.start, start) }
	next, _ := slices.BinarySearchFunc(spans, time, byStart)
	return spans[:next], spans[next:]
}
