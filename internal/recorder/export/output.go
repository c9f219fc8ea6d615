package export

import (
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// largestSpan leaves room in a request of 4 MiB, the least that Collectors take.
const largestSpan = 4<<20 - 256<<10

// addRecorded adds a span record to the request, with the events of the instants under it.
func (m *markers) addRecorded(recorded record.Span, at *ring.Position) {
	if len(m.begins) > 0 {
		m.passBegins()
	}
	origin, message := m.origin(recorded.Scope()), recorded.Message()
	if m.stream == nil || m.shortcut.instants == 0 && !m.stream.HoldsUnderSpans() {
		r := m.destination.packer.withRoom(wire.MaxGrowth(origin.Scope, len(message)))
		spans := append(r.spans.Begin(), message...)
		r.endSingle(origin, spans, at, tally{spans: 1, family: sdkspan.FamilyOf(recorded)})
		return
	}

	s := &m.recorded
	s.reset(*origin, message)
	s.records = append(s.records, *at)
	s.counts.Spans = 1
	s.family = sdkspan.FamilyOf(recorded)
	ids, room := recorded.IDs(), largestSpan-len(recorded)
	m.shortcut.addEvents(s, ids, room)
	if events := m.stream.Pass(ids.Trace, ids.Span, room); events != nil {
		s.more = append(s.more, events.Fields...)
		s.eventScopes = append(s.eventScopes, events.EventScopes...)
		m.tickets.redeem(events.Markers, s)
	}
	m.destination.packer.add(s)
}

// origin returns the resource, and the scope with a number.
func (m *markers) origin(scope uint32) *wire.Origin {
	for int(scope) >= len(m.origins) {
		m.origins = append(m.origins, m.config.Dictionary.Origin(uint32(len(m.origins))))
	}
	return &m.origins[scope]
}

// addMade adds a span that the mapper or the encoder made to the request.
func (m *markers) addMade(made *mapper.Span) {
	s := &m.made
	// One resource, encoded one way, makes one ResourceSpans.
	s.reset(wire.Origin{Resource: m.resource, Scope: made.Scope}, made.Fields)
	s.eventScopes = append(s.eventScopes, made.EventScopes...)
	m.tickets.redeem(made.Markers, s)
	if m.stream != nil {
		s.unfinished = m.noteExported(made.ID)
	}
	m.destination.packer.add(s)
}
