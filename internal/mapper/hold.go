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
		if e.log != nil {
			e.log.After.Dropped = append(e.log.After.Dropped, e.taken)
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

	hasMoved := false
	if e.parentsOfDropped.Len() > 0 && a.nestKey.parent.id.IsValid() {
		kept := e.nearestKept(a.nestKey.parent)
		hasMoved = kept != a.nestKey.parent
		a.nestKey.parent = kept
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
	if hasMoved && e.log != nil {
		e.log.addNote(n)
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

// A streamNode has all parts of a node in one allocation, for the garbage collector to visit.
type streamNode struct {
	node
	relations
	content
}

// newStreamNode allocates intervals several at once, since they leave together. Any other
// marker can stay for minutes, and would keep the memory of its neighbours.
func (e *engine) newStreamNode(phase marker.Phase) *streamNode {
	const together = 32
	if phase != marker.Interval {
		return new(streamNode)
	}
	if len(e.freeIntervals) == 0 {
		e.freeIntervals = make([]streamNode, together)
	}
	n := &e.freeIntervals[0]
	e.freeIntervals = e.freeIntervals[1:]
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
