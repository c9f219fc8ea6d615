package goruntime

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A note voids the provisional markers that a span had before, so recordings that are read together have each once.
// The ring can lose the note of a span that has handed back, while the span around it still holds those markers. So
// the span around repeats the note whenever its own markers are made.

// maxRepeatedNotes is for one span, which may stay open through any number of snapshots.
const maxRepeatedNotes = 1000

// voidProvisional notes the spans that may have had provisional markers, which final ones now replace, or
// those of another span.
func (r *reading) voidProvisional() {
	var notes []record.Explained
	for _, lost := range r.inherited {
		notes = append(notes, record.Explained{Time: r.until, Span: lost})
	}
	for _, s := range r.targets {
		if isFinal := s.end != never || r.cut && !s.SeemsHandedOver; isFinal && s.wasRead {
			notes = append(notes, record.Explained{Time: r.until, Span: s.ids()})
			notes = append(notes, s.repeatedNotes...)
		}
	}
	r.writes = append(r.writes, func() { r.host.NoteExplained(notes) })
}

// passOnNotes takes spans in order of start. The notes of each that has handed back go to the open span around it.
func (r *reading) passOnNotes(spans []*span) {
	open := targetsByGoroutine(spans, func(s *span) bool { return s.end == never })
	for _, s := range r.targets {
		if s.end == never || !s.MayBeHandedOver || s.resumed == nil {
			continue
		}
		if around := lastStartedBefore(open[s.Goroutine], s.start); around != nil {
			around.takeNotes(s.repeatedNotes)
			around.takeNotes(r.noteToRepeat(s.ids(), s.resumed))
		}
	}
}

// noteToRepeat is for a span that hands back. Only a snapshot outlasts the next reading, so a span that none has
// shown needs no note.
func (r *reading) noteToRepeat(ids record.IDs, b *bookmark) []record.Explained {
	if !b.isInSnapshot {
		return nil
	}
	return []record.Explained{{Time: r.until, Span: ids}}
}

// takeNotes adds to the notes that a span repeats. Past the limit the oldest go.
func (s *span) takeNotes(notes []record.Explained) {
	s.repeatedNotes = append(s.repeatedNotes, notes...)
	excess := max(len(s.repeatedNotes)-maxRepeatedNotes, 0)
	s.repeatedNotes = s.repeatedNotes[excess:]
}

func repeatedNotesOf(spans []*span) (notes []record.Explained) {
	for _, s := range spans {
		notes = append(notes, s.repeatedNotes...)
	}
	return notes
}

// targetsByGoroutine keeps the order of the spans.
func targetsByGoroutine(spans []*span, isWanted func(*span) bool) map[int64][]*span {
	targets := map[int64][]*span{}
	for _, s := range spans {
		if s.isTarget && isWanted(s) {
			targets[s.Goroutine] = append(targets[s.Goroutine], s)
		}
	}
	return targets
}

// lastStartedBefore takes spans in order of start. It may return nil.
func lastStartedBefore(spans []*span, time int64) *span {
	byStart := func(s *span, start int64) int { return cmp.Compare(s.start, start) }
	next, _ := slices.BinarySearchFunc(spans, time, byStart)
	if next == 0 {
		return nil
	}
	return spans[next-1]
}
