package export

import (
	"bytes"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// output is the state of what comes out of the mapper or the encoder.
type output struct {
	tickets *tickets

	// A user's start and end are two records and one span. ownPairs are those
	// that the drain made of one record, and countedPairs the rest so far.
	ownPairs, countedPairs int64

	scopes map[*marker.Schema]string
	events []byte
}

// markerEvents describes the events that a span gained.
type markerEvents struct {
	positions []ring.Position
	// scopes carry the events' schemas.
	scopes []string
}

// largestSpan leaves room in a request of 4 MiB, the least that Collectors take.
const largestSpan = 4<<20 - 256<<10

// eventsOf returns the encoded events of the instants under a span, valid until
// the next call.
func (m *markers) eventsOf(s record.Span) ([]byte, markerEvents) {
	m.endMarkers()
	m.events = m.events[:0]
	var gained markerEvents
	if m.stream == nil {
		return m.events, gained
	}
	ids := s.IDs()
	events := m.stream.Pass(ids.Trace, ids.Span)
	for i, e := range events {
		attrs, _ := attribute.NewSetWithFiltered(e.Attributes, nil) // It keeps the last of equal keys.
		with := wire.AppendEvent(m.events, e.Name, e.Time, attrs.ToSlice(), wire.ListLimits{Count: -1, Depth: -1})
		if len(s)+len(with) > largestSpan {
			for _, lost := range events[i:] {
				m.tickets.redeem(nil, lost.Marker)
				m.sender.failed.Add(ring.Counts{Markers: 1})
			}
			m.events = wire.AppendFlag(m.events, marker.KeyIncomplete)
			break
		}
		m.events, gained.positions = with, m.tickets.redeem(gained.positions, e.Marker)
		if e.Schema != nil && (i == 0 || e.Schema != events[i-1].Schema) {
			gained.scopes = append(gained.scopes, m.scopeOf(e.Schema))
		}
	}
	return m.events, gained
}

func (m *markers) scopeOf(schema *marker.Schema) string {
	if m.scopes[schema] == "" {
		m.scopes[schema] = string(wire.AppendScope(nil, record.SchemaScope(schema), -1))
	}
	return m.scopes[schema]
}

// sendEncoded adds the encoder's spans to the request.
func (m *markers) sendEncoded() {
	m.eachSpan(m.encoder.Take(), func(_ []byte, _ trace.SpanID, records int) uint64 { return uint64(records) })
}

// addBatch adds the mapper's spans to the request.
func (m *markers) addBatch(b *mapper.Batch) {
	m.eachSpan(b.Traces(), func(span []byte, id trace.SpanID, _ int) uint64 {
		m.noteExported(id)
		return markersIn(span)
	})
}

func idOf(span []byte) (id trace.SpanID) {
	for f := range wire.Fields(span) {
		if f.Tag == wire.SpanID {
			copy(id[:], f.Content)
			break
		}
	}
	return id
}

func markersIn(span []byte) uint64 {
	n := uint64(1)
	for f := range wire.Fields(span) {
		if f.Tag == wire.SpanEvent {
			n++
		} else if f.Tag == wire.SpanAttribute && bytes.Equal(wire.AttributeKey(f.Content), []byte(marker.KeySynthetic)) {
			n--
		}
	}
	return n
}

func (m *markers) countPairs() {
	if m.stream == nil {
		return
	}
	if pairs := m.stream.Stats().Paired - m.ownPairs; pairs > m.countedPairs {
		m.sender.counts.Markers += uint64(pairs - m.countedPairs)
		m.countedPairs = pairs
	}
}

// eachSpan adds spans to the request one by one, so that it splits by size.
// They all have the recorder's resource. markers says how many a span counts as.
func (m *markers) eachSpan(td ptrace.Traces, markers func(span []byte, id trace.SpanID, records int) uint64) {
	s := m.sender
	request, _ := new(ptrace.ProtoMarshaler).MarshalTraces(td) // It never fails.
	for resourceSpans := range wire.Fields(request) {
		for scopeSpans := range wire.Fields(resourceSpans.Content) {
			if scopeSpans.Tag != wire.GroupItem {
				continue
			}
			scope, spans := splitScope(scopeSpans.Content)
			s.batch.AddScope(scope)
			for _, span := range spans {
				s.makeRoom(len(span))
				s.batch.AddMessage(scope, span)
				id, before := idOf(span), len(s.positions)
				s.positions = m.tickets.redeemSpan(s.positions, id)
				s.counts.Markers += markers(span, id, len(s.positions)-before)
			}
		}
	}
}

func splitScope(scopeSpans []byte) (scope string, spans [][]byte) {
	for f := range wire.Fields(scopeSpans) {
		if f.Tag == wire.GroupItem {
			spans = append(spans, f.Content)
		} else {
			scope += string(f.Whole)
		}
	}
	return scope, spans
}
