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
func (m *markers) addRecorded(span record.Span, flags []byte, at ring.Position) {
	m.passBegins()
	events := new(mapper.Encoded)
	if m.stream != nil {
		ids := span.IDs()
		if gained := m.stream.Pass(ids.Trace, ids.Span, largestSpan-len(span)); gained != nil {
			events = gained
		}
	}
	s := m.sender
	more := append(flags, events.Fields...) //nolint:gocritic // flags is the caller's to give.
	s.makeRoom(len(span) + len(more))
	origin := s.Dictionary.Origin(span.Scope())
	s.batch.Add(origin, span.Message(), more)
	for _, scope := range events.EventScopes {
		s.batch.AddScope(wire.Origin{Resource: origin.Resource, Scope: scope})
	}
	s.counts.Spans++
	s.positions = append(s.positions, at)
	m.tickets.redeem(events.Markers, s)
	if len(s.Exporters) > 0 {
		s.family[span.IDs()] = family{span.Children(), span.ParentFlags()}
	}
}

// addMade adds a span that the mapper or the encoder made to the request.
func (m *markers) addMade(span *mapper.Span) {
	s := m.sender
	s.makeRoom(len(span.Fields))
	// One resource, encoded one way, makes one ResourceSpans.
	span.Resource = s.Dictionary.Origin(0).Resource
	span.AddTo(&s.batch)
	m.tickets.redeem(span.Markers, s)
	if m.stream != nil {
		m.noteExported(span.ID)
	}
}
