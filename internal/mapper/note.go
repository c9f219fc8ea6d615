package mapper

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// A note has the span that a held marker is now taken to be recorded under, which differs
// from its own parent if a rule dropped that. The note of a start with a promise goes on
// with the promised place, the start's span id, and a byte for the promise.
const (
	traceSize = len(trace.TraceID{})
	spanSize  = len(trace.SpanID{})
	refSize   = traceSize + spanSize

	promiseNoteSize = 2*refSize + spanSize + 1
)

func appendRef(dst []byte, r spanRef) []byte { return append(append(dst, r.trace[:]...), r.id[:]...) }

func refIn(data []byte) spanRef { return spanRef{trace.TraceID(data), trace.SpanID(data[traceSize:])} }

// addNote notes the present state of a held node, for each of its halves.
func (c *changeLog) addNote(n *node) {
	r := n.relations
	data := appendRef(make([]byte, 0, promiseNoteSize), r.group.parent)
	if place, hasPromised := n.promisedPlace(); hasPromised {
		data = appendRef(data, place)
		data = append(data, r.self.id[:]...)
		data = append(data, byte(r.promise))
	}
	c.Before.Notes = append(c.Before.Notes, Note{n.number, data})
	if r.firstNumber != n.number {
		c.Before.Notes = append(c.Before.Notes, Note{r.firstNumber, data})
	}
}

// Keep gives the request's marker at the given place the note that another Stream made of it, if any.
func (r *Request) Keep(place int, note []byte) {
	a := &r.arrivals[place]
	if len(note) < refSize {
		return
	}
	a.nestKey.parent = refIn(note)
	if len(note) != promiseNoteSize || a.phase != marker.Start {
		return
	}
	a.relations.ensureRare().place = refIn(note[refSize:])
	a.relations.self.id = trace.SpanID(note[2*refSize:])
	a.relations.promise = promise(note[promiseNoteSize-1])
}
