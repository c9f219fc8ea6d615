package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Span is what the mapper makes. It is valid during the call that it is handed to.
type Span struct {
	wire.Origin
	ID trace.SpanID
	// Synthetic says that the span is a thread root or a carrier, which no marker stands for.
	Synthetic bool
	// Encoded.Fields is the whole Span message.
	Encoded
}

// Encoded is some markers as fields of an OTLP Span.
type Encoded struct {
	Fields []byte
	// Markers has the number of each marker that went into the fields, and so two
	// for a pair. Markers are numbered from one, in the order in which they were held.
	Markers []int64
	// Events counts the instants among the markers.
	Events int
	// EventScopes are the encoded scopes that hold the schemas of the events. A
	// request needs them, even without spans, for a viewer to know the events' types.
	EventScopes []string
}

func (x *Encoded) reset() {
	*x = Encoded{Fields: x.Fields[:0], Markers: x.Markers[:0], EventScopes: x.EventScopes[:0]}
}

// AddTo adds the span to a request, with the scopes of its events.
func (s *Span) AddTo(request *wire.Gatherer) {
	request.Add(&s.Origin, s.Fields, nil)
	for _, scope := range s.EventScopes {
		request.AddScope(wire.Origin{Resource: s.Resource, Scope: scope})
	}
}

const (
	// maxEventsSize is the most that a span holds of events. With a batch of 1 MiB
	// before it, such a span stays under the 4 MiB that gRPC servers take.
	maxEventsSize = 2 << 20
	// eventSize is more than an event takes as OTLP, besides its content.
	eventSize = 200

	// MinLength is the least length, in nanoseconds, of a span with a time that no marker gave.
	MinLength = 1000
)

// A writer hands spans to the mapper's user.
type writer struct {
	emit func(*Span) error
	// err is the first error of emit. Nothing is emitted after it.
	err error

	// These keep their memory from one span to the next.
	span   Span
	events []*node

	// repeats has, while a span is written, the samples that each of its events stands for too.
	repeats map[*node][]*node
}

// timesOf returns the times of a node, with the first or the last time known in
// the group in place of one that the node lacks.
func (g *nestGroup) timesOf(n *node) (start, end int64) {
	switch {
	case n.start == unknownStart:
		start = min(g.firstTime, n.end-MinLength)
		// A span that ends in 1970 or later does not start before.
		return max(start, min(n.end, 0)), n.end
	case n.end == unknownEnd:
		return n.start, max(g.resource.lastTime, g.lastTime, n.start+MinLength)
	}
	return n.start, n.end
}

// write writes a decided interval or a synthetic span of a group, with its events.
func (e *engine) write(n *node, g *nestGroup) {
	if e.out.err != nil {
		return
	}
	instants := n.appendEvents(e.out.events[:0])
	slices.SortFunc(instants, outerFirst)
	events, repeats := mergeSamples(instants)
	e.out.repeats = repeats

	self := spanRef{e.traces[n.trace], n.id()}
	var held []*node
	if n.relations != nil && n.relations.delivered {
		e.stats.Delivered++
	} else {
		held = events[:eventsForOneSpan(events)]
		e.writeSpan(self, n, g, held)
	}

	// The events that are not on the span go on carriers under the span.
	for rest := events[len(held):]; len(rest) > 0; rest = rest[len(held):] {
		held = rest[:eventsForOneSpan(rest)]
		id := Digest(0).WithSpan(self.id).WithSpan(held[0].id()).SpanID()
		e.beginSpan(spanRef{self.trace, id}, self.id, g)
		e.encodeCarrier(g, held)
		e.endSpan(held)
	}
	clear(instants)
	e.out.events, e.out.repeats = instants, nil
}

func (e *engine) writeSpan(self spanRef, n *node, g *nestGroup, events []*node) {
	e.beginSpan(self, n.parentID(g), g)
	switch n.role {
	case roleCarrier:
		e.encodeCarrier(g, events)
	case roleThreadRoot:
		e.encodeSynthetic(g, g.rootName(), n.start, n.end)
	default:
		e.encodeInterval(n, g)
	}
	e.endSpan(events)
}

func (e *engine) beginSpan(self spanRef, parent trace.SpanID, g *nestGroup) {
	s := &e.out.span
	s.reset()
	s.Resource, s.ID = g.resource.Encoded, self.id
	s.Fields = wire.AppendIDs(s.Fields, self.trace, self.id, parent)
}

// endSpan adds the events, and emits the span.
func (e *engine) endSpan(events []*node) {
	s := &e.out.span
	for _, instant := range events {
		repeats := e.out.repeats[instant]
		e.encodeWithRepeats(&s.Encoded, instant, repeats)
		e.release(instant)
		for _, repeat := range repeats {
			e.release(repeat)
		}
		e.stats.Merged += int64(len(repeats))
	}
	e.stats.Events += int64(len(events))
	if s.Synthetic {
		e.stats.Synthetic++
	} else {
		e.stats.Spans++
	}
	if e.out.err == nil {
		e.out.err = e.out.emit(s)
	}
}

// eventsThatFit returns how many of the events take no more than so many bytes.
func eventsThatFit(events []*node, room int) int {
	for i, n := range events {
		room -= eventSize + n.content.size
		if room < 0 {
			return i
		}
	}
	return len(events)
}

// eventsForOneSpan returns how many of the events one span takes. An event that is
// too large for any span goes alone.
func eventsForOneSpan(events []*node) int {
	return max(eventsThatFit(events, maxEventsSize), min(len(events), 1))
}

// resolveLink returns the span that a link leads to, which may name a marker.
func (e *engine) resolveLink(link marker.Link) (to spanRef, ok bool) {
	to = spanRef{link.Trace, link.ID}
	n := e.nodeWithID(to)
	switch {
	case n == nil || !n.hasPlace():
		return to, to.trace.IsValid()
	case n.phase == marker.Instant:
		return spanRef{e.traces[n.trace], n.parent.id()}, true
	default:
		return spanRef{e.traces[n.trace], n.id()}, true
	}
}
