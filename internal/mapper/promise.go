package mapper

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// A promise is what the spans that have left expect of a start that was open
// when they did. Each includes the one before.
type promise uint8

const (
	noPromise promise = iota
	// keepsPlace says that its trace and parent are those in rareRelations.place.
	keepsPlace
	// getsWritten says that it has a child or an event for good, so no rule can drop it.
	getsWritten
)

// A Promise is the promise of an open start, in a form that can outlast its [Stream].
type Promise struct {
	Trace  trace.TraceID
	Parent trace.SpanID
	// GetsWritten says that no rule can drop the interval.
	GetsWritten bool
}

// promisedPlace returns the trace and the parent that the node has to keep, if any.
func (n *node) promisedPlace() (spanRef, bool) {
	if n.relations == nil || n.relations.promise == noPromise {
		return spanRef{}, false
	}
	return n.relations.rare.place, true
}

// promiseAncestors binds the open starts above a decided node to their places.
func (f *flush) promiseAncestors(n *node) {
	for p := n.parent; p != nil && p.phase == marker.Start && p.relations.promise != getsWritten; p = p.parent {
		f.promisePlace(p, p.relations.group, getsWritten)
	}
}

// promisePlace binds an open start of the group g to the place that it has in this flush.
func (f *flush) promisePlace(start *node, g *nestGroup, atLeast promise) {
	r := start.relations
	place := spanRef{f.traces[start.trace], start.parentID(g)}
	if r.promise >= atLeast && r.rare.place == place {
		return
	}
	r.ensureRare().place = place
	r.promise = max(r.promise, atLeast)
	if f.onPromise != nil {
		f.onPromise(start.number, Promise{place.trace, place.id, r.promise == getsWritten})
	}
}

// Keep binds the request's marker at the given place to what another Stream promised
// of it. So an open start stays in the trace of its children that have left.
func (r *Request) Keep(place int, p Promise) {
	start := r.arrivals[place].relations
	if start == nil {
		return // A rule has dropped it.
	}
	start.ensureRare().place = spanRef{p.Trace, p.Parent}
	start.promise = keepsPlace
	if p.GetsWritten {
		start.promise = getsWritten
	}
}
