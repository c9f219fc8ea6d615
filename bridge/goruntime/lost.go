package goruntime

import (
	"maps"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// The ring can lose a span while the window still has its time, and the span around it is yet to be read. That one
// must get all that the lost span has not had, and nothing that it has.

// rememberOutlines notes the targets that have got markers, and forgets the spans that ended before the window.
// A span that is open has only had its background's waits, so its outline hands the rest back.
func (r *reading) rememberOutlines(written []placement) {
	for _, at := range written {
		if at.span != nil && at.marker.Schema != inside.PauseSchema { // Each request gets a pause anyway.
			r.outlines[at.span.ids()] = at.span.outline(at.span.reading.until)
		}
	}
	for _, s := range r.targets {
		if _, hasHadMarkers := r.outlines[s.ids()]; hasHadMarkers {
			r.outlines[s.ids()] = s.outline(r.until)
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
func (r *reading) inheritFromLostSpans(spans []*span) {
	resumed := targetsByGoroutine(spans, func(s *span) bool { return s.resumed != nil })
	for ids, b := range r.bookmarks {
		if !r.hasLost(ids) {
			continue
		}
		delete(r.bookmarks, ids)
		if heir := lastStartedBefore(resumed[b.goroutine], b.start); heir != nil {
			heir.Inherit(b.held)
			heir.takeNotes(b.repeatedNotes)
			heir.takeNotes(r.noteToRepeat(ids, b))
			r.inherited = append(r.inherited, ids)
		}
	}
}
