package export

import (
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// largestSpan leaves room in a request of 4 MiB, the least that Collectors take.
const largestSpan = 4<<20 - 256<<10

// addRecorded adds a span record to the request, with flags and with the events of
// the instants under it.
func (m *markers) addRecorded(recorded record.Span, flags []byte, at ring.Position) {
	m.passBegins()
	s := m.beginSpan(m.config.Dictionary.Origin(recorded.Scope()), recorded.Message())
	s.records = append(s.records, at)
	s.counts.Spans = 1
	s.family = familyOf(recorded)

	more := flags
	if m.stream != nil {
		ids := recorded.IDs()
		if events := m.stream.Pass(ids.Trace, ids.Span, largestSpan-len(recorded)); events != nil {
			more = append(more, events.Fields...)
			s.eventScopes = events.EventScopes
			m.tickets.redeem(events.Markers, s)
		}
	}
	m.destination.packer.add(s, more)
}

// addMade adds a span that the mapper or the encoder made to the request.
func (m *markers) addMade(made *mapper.Span) {
	// One resource, encoded one way, makes one ResourceSpans.
	s := m.beginSpan(wire.Origin{Resource: m.config.Dictionary.Origin(0).Resource, Scope: made.Scope}, made.Fields)
	s.eventScopes = made.EventScopes
	m.tickets.redeem(made.Markers, s)
	if m.stream != nil {
		s.unfinished = m.noteExported(made.ID)
	}
	m.destination.packer.add(s, nil)
}

func (m *markers) beginSpan(origin wire.Origin, message []byte) *span {
	m.span = span{label{Origin: origin}, message, m.span.records[:0]}
	return &m.span
}
