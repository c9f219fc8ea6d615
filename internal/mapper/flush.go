package mapper

import (
	"slices"

	"github.com/spanmark/spanmark/marker"
)

// dueNumbers say how far a flush goes. Each is the number of the last marker of
// its kind that has waited long enough.
type dueNumbers struct {
	// markers have waited for others that arrive out of order.
	markers int64
	// loneEnds have waited for their starts, and openStarts for their ends.
	loneEnds, openStarts int64
	// threadRoots have waited for more children.
	threadRoots int64
}

// allDue leaves nothing held.
var allDue = dueNumbers{never - 1, never - 1, never - 1, never - 1}

// A flush decides what is due. Placing is finished before writing starts,
// because a span needs its events and the places of what it links to.
type flush struct {
	*engine
	due dueNumbers
	// groups lists those to place, each after the group that holds its parent.
	groups []*nestGroup
	// synthetic are the thread roots and carriers to write.
	synthetic []*node
}

func (e *engine) flush(due dueNumbers) {
	e.flushes++
	e.leftByLastFlush = 0
	e.pair(due)
	e.reparent()

	f := flush{engine: e, due: due}
	f.listTopmostGroups()
	// Placing a node lists the groups under it, so the list grows.
	for i := 0; i < len(f.groups); i++ {
		f.placeGroup(f.groups[i])
	}
	f.writeDecided()
	for _, g := range f.groups {
		f.removeDecided(g)
	}
	if e.log != nil {
		for _, g := range f.groups {
			e.log.noteGroup(g, e.heldParent(g) != nil)
		}
	}

	clear(e.postponed)
	e.traces, e.postponed = e.traces[:0], e.postponed[:0]
	e.forgetEmptyGroups(e.nestGroupsMadeBy(due.markers))
}

func (f *flush) writeDecided() {
	for _, n := range f.synthetic {
		f.write(n, n.relations.group)
	}
	for _, g := range f.groups {
		for _, n := range g.nodes {
			if n.state == decided && n.phase == marker.Interval {
				f.write(n, g)
			}
		}
	}
}

// heldParent returns the held interval that a group's markers were recorded under, or nil.
func (e *engine) heldParent(g *nestGroup) *node {
	if g.inCycle || !g.parent.id.IsValid() {
		return nil
	}
	n := e.nodeWithID(g.parent)
	if n == nil || n.phase == marker.Instant {
		return nil
	}
	return n
}

// listTopmostGroups lists the groups without a held parent that are due, or are
// above one that is.
func (f *flush) listTopmostGroups() {
	var path []*nestGroup
	for _, g := range f.nestGroups[:f.nestGroupsMadeBy(f.due.markers)] {
		if g.dueAt > f.due.markers && !f.isRootDue(g) {
			continue
		}
		path = path[:0]
		for g.searchedIn != f.flushes {
			g.searchedIn, g.topmost = f.flushes, nil
			path = append(path, g)
			g = f.stepUp(g)
		}
		for _, below := range path {
			below.topmost = g.topmost
		}
	}
}

// stepUp returns the group above g. If g is topmost, it lists and returns g.
func (f *flush) stepUp(g *nestGroup) *nestGroup {
	if parent := f.heldParent(g); parent != nil {
		above := parent.relations.group
		isOnThisPath := above.searchedIn == f.flushes && above.topmost == nil
		if !isOnThisPath {
			return above
		}
		g.inCycle = true
	}
	if g.parent.id.IsValid() && !g.parent.trace.IsValid() && !g.parentTrace.IsValid() {
		// Nothing says which trace the missing parent is in.
		return f.moveNodes(g, spanRef{})
	}
	g.topmost = g
	f.groups = append(f.groups, g)
	return g
}

// removeDecided takes what the flush wrote out of a group, and finds when the
// group is next due.
func (f *flush) removeDecided(g *nestGroup) {
	g.firstTime = g.firstPostponed
	g.nodes = slices.DeleteFunc(g.nodes, func(n *node) bool {
		if !n.isLeaving() {
			f.keepWaiting(n, g)
		} else if n.phase == marker.Interval {
			f.releaseWritten(n, g)
		}
		return n.isLeaving()
	})
	g.nodes = append(g.nodes, g.postponed...)
	g.postponed = nil
	f.leftByLastFlush += len(g.nodes)
	if len(g.nodes) < cap(g.nodes)/4 {
		g.nodes = append([]*node(nil), g.nodes...)
	}
}

// keepWaiting takes from a node what holds only within one flush.
func (f *flush) keepWaiting(n *node, g *nestGroup) {
	n.state, n.unsettled, n.parent = waiting, false, nil
	if n.number > f.due.markers {
		g.dueBy(n.number)
	} else if n.relations != nil && n.relations.mate != nil {
		g.dueBy(max(n.relations.mate.number, f.due.markers+1))
	}
	first, _ := n.knownTimes()
	g.firstTime = min(g.firstTime, first)
}

func (f *flush) releaseWritten(n *node, g *nestGroup) {
	f.release(n)
	isTopLevel := n.parent == nil || n.parent.isSynthetic()
	if !f.isFile && isTopLevel && !n.content.Async {
		_, last := n.knownTimes()
		g.writtenUntil = max(g.writtenUntil, last)
	}
	if !f.isFile {
		// Nodes are allocated together, so through parents a held one could keep all earlier ones alive.
		n.parent = nil
	}
}
