package input

import (
	"fmt"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/termtext"
)

const (
	maxWarnings = 100
	// maxKindNotes bounds the notes whose kind the input names, such as unknown fields.
	maxKindNotes = 20
)

// A faultKind counts the warnings of one kind, of which the first is kept.
type faultKind struct {
	// index is that of the first in [Summary.Warnings].
	index int
	count int64
}

func (s *Summary) warn(w format.Warning) {
	s.Damaged = s.Damaged || w.Damage
	if kind := s.kinds[w.Kind]; kind != nil {
		kind.count++
		return
	}
	if !s.hasRoomFor(w) {
		s.Omitted++
		return
	}
	if w.Kind != "" {
		if s.kinds == nil {
			s.kinds = map[string]*faultKind{}
		}
		s.kinds[w.Kind] = &faultKind{index: len(s.Warnings), count: 1}
		if !w.Damage {
			s.kindNotes++
		}
	}
	s.Warnings = append(s.Warnings, w)
}

func (s *Summary) hasRoomFor(w format.Warning) bool {
	switch {
	case w.Damage:
		return len(s.Warnings) < maxWarnings
	case w.Kind != "":
		return s.kindNotes < maxKindNotes
	}
	// These notes are few, and come last: the rest must not crowd them out.
	return len(s.Warnings) < 2*maxWarnings
}

// addCounts says in each warning how often its kind of fault came.
func (s *Summary) addCounts() {
	for _, kind := range s.kinds {
		if kind.count > 1 {
			s.Warnings[kind.index].Message += fmt.Sprintf(" (%s in all)", termtext.Count(kind.count, "time"))
		}
	}
	s.kinds = nil
}

// noteUnknownFields names the fields of an OTLP request that decoding leaves out.
func (s *Summary) noteUnknownFields(request []byte) {
	wire.RequestMessage.Unknown(request, "the request", func(field string) { s.warn(format.UnknownField(field)) })
}
