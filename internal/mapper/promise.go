package mapper

import "github.com/spanmark/spanmark/marker"

// A promise is what the spans that have left expect of a start that was open
// when they did. Each includes the one before. Notes store these values.
type promise uint8

const (
	noPromise promise = iota
	// keepsPlace says that its trace and parent are those in rareRelations.place.
	keepsPlace
	// getsWritten says that it has a child or an event for good, so no rule can drop it.
	getsWritten
)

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
	if f.log != nil {
		f.log.addNote(start)
	}
}
