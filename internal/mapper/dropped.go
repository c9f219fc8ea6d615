package mapper

// The children of an interval that a rule drops go to the interval's parent.

type droppedInterval struct{ self, parent spanRef }

// noteDropped has the children of a dropped interval, held or still to come, go to its parent.
func (e *engine) noteDropped(dropped, parent spanRef) {
	if !dropped.id.IsValid() {
		return
	}
	parent = e.nearestKept(parent)
	if parent == dropped {
		parent = spanRef{}
	}
	e.parentsOfDropped.Put(dropped, parent)
	if e.log != nil {
		e.log.drops.add(dropped)
		e.log.drops.add(parent)
	}
	if len(e.groupsUnder(dropped)) > 0 {
		e.toReparent = append(e.toReparent, droppedInterval{dropped, parent})
	}
}

// nearestKept returns the nearest of a span and its ancestors that was not dropped.
func (e *engine) nearestKept(span spanRef) spanRef {
	var path []spanRef
	// Reused ids can form a cycle. A path without one is no longer than the map.
	for range e.parentsOfDropped.Len() {
		parent, isDropped := e.parentsOfDropped.Get(span)
		if !isDropped {
			break
		}
		path = append(path, span)
		span = parent
	}
	// Shorten the path, so that the next search takes one step.
	for i := 0; i < len(path)-1; i++ {
		e.parentsOfDropped.Put(path[i], span)
	}
	return span
}

// reparent moves the held children of dropped intervals.
func (e *engine) reparent() {
	for _, dropped := range e.toReparent {
		parent := e.nearestKept(dropped.parent)
		for _, g := range e.groupsUnder(dropped.self) {
			e.moveNodes(g, parent)
		}
	}
	e.toReparent = e.toReparent[:0]
}

// moveNodes puts the nodes of a group under another span, and returns their new group.
func (e *engine) moveNodes(from *nestGroup, parent spanRef) *nestGroup {
	to := e.nestGroupFor(nestKey{parent, from.process, from.threadID, from.epoch}, from.thread)
	to.noteTimes(from.firstTime, from.lastTime)
	nodes := from.nodes
	from.nodes, from.dueAt = nil, never
	for _, n := range nodes {
		if n.relations != nil {
			n.relations.group = to
		}
		to.insert(n)
		if e.log != nil {
			e.log.addNote(n)
		}
	}
	return to
}
