package mapper

import "github.com/spanmark/spanmark/marker"

// hold takes an arrival in.
func (e *engine) hold(a *arrival) {
	e.taken++
	e.countPhase(a.phase)
	e.countVerdict(a.verdict)
	if a.end < a.start {
		a.end = a.start
		e.stats.Reversed++
	}
	first, last := a.knownTimes()
	a.thread.resource.Observe(last)
	if a.verdict.Dropped {
		if a.phase == marker.Interval {
			e.noteDropped(a.self, a.nestKey.parent)
		}
		if e.onDrop != nil {
			e.onDrop(e.taken)
		}
		return
	}

	n := a.allocated
	if n == nil {
		n = e.newNode()
	}
	*n = a.node
	n.number = e.taken
	e.stats.Held.Markers++

	if a.nestKey.parent.id.IsValid() {
		a.nestKey.parent = e.nearestKept(a.nestKey.parent)
	}
	g := e.nestGroupFor(a.nestKey, a.thread)
	g.noteTimes(first, last)
	if n.phase == marker.End {
		g.waitingEnds++
	} else {
		g.insert(n)
	}
	if n.relations != nil {
		e.relate(n, g, a.pairKey)
	}
}

// relate lets other markers find a node that has just joined the group g.
func (e *engine) relate(n *node, g *nestGroup, key pairKey) {
	r := n.relations
	r.group, r.firstNumber = g, n.number
	e.stats.Held.Bytes += int64(r.size)
	if n.start < g.writtenUntil && !n.content.Async && n.phase != marker.End {
		r.countedLate = true
		e.stats.Late++
	}
	if n.isHalf() {
		e.pairGroupFor(key).insert(n)
	}
	switch {
	case n.phase == marker.End:
	case n.phase == marker.Instant && !e.isFile:
		// Only in a file can a link lead to an instant.
	case r.self.id.IsValid():
		e.registerID(n)
	case n.phase == marker.Start:
		// Its children may need its id before its end changes the times that the id derives from.
		r.self.id = n.id()
	}
}

// newNode allocates in bulk, for a file, whose nodes are freed together.
func (e *engine) newNode() *node {
	const maxBulk = 4096
	if len(e.freeNodes) == 0 {
		e.freeNodes = make([]node, min(e.taken, maxBulk))
	}
	n := &e.freeNodes[0]
	e.freeNodes = e.freeNodes[1:]
	return n
}

// release notes that a node is no longer held.
func (e *engine) release(n *node) {
	if !n.isLeaving() {
		n.state = removed
	}
	e.stats.Held.Markers--
	if n.relations == nil {
		return
	}
	e.stats.Held.Bytes -= int64(n.relations.size)
	// In a file, links may still lead to a node that has been written.
	if !e.isFile && n.phase == marker.Interval {
		e.unregisterID(n)
	}
}
