package mapper

import (
	"slices"

	"github.com/spanmark/spanmark/marker"
)

// A passage gives ordinary spans, on their way past the mapper, their events: the
// instants that were recorded under them, and in no interval. It looks at the held
// markers and at those that arrive with the spans, which are not held yet.
type passage struct {
	*engine
	// arriving maps a span to the arriving markers under it.
	arriving map[spanRef][]*node
	// likelyEnds maps a start to its end, where arriving markers bear on that.
	likelyEnds map[*node]int64
	// events are the instants that have been given to spans. They are in no group.
	events []*node
	// merged counts the samples among the events that went into others.
	merged int
}

// eventsOf takes the events of a span, in order of time. howMany says how many of
// them the span has room for; the rest go on carriers in due course. The result is
// nil if there are none, and valid until the engine next writes.
func (p *passage) eventsOf(span spanRef, howMany func(events []*node) int) *Encoded {
	from := len(p.events)
	p.takeInstantsUnder(span)
	instants := p.events[from:]
	if len(instants) == 0 {
		return nil
	}
	slices.SortFunc(instants, outerFirst)
	events, repeats := mergeSamples(instants)
	fit := howMany(events)
	p.giveBack(events[fit:])
	for _, instant := range events[fit:] {
		p.giveBack(repeats[instant])
	}
	p.events = append(p.events[:from], events[:fit]...)
	if fit == 0 {
		return nil
	}
	encoded := &p.out.span.Encoded
	encoded.reset()
	for _, instant := range events[:fit] {
		p.encodeWithRepeats(encoded, instant, repeats[instant])
		p.events = append(p.events, repeats[instant]...)
		p.merged += len(repeats[instant])
	}
	return encoded
}

func (p *passage) takeInstantsUnder(span spanRef) {
	var arrivingByGroup map[nestKey][]*node
	if arriving := p.arriving[span]; len(arriving) > 0 {
		arrivingByGroup = map[nestKey][]*node{}
		for _, n := range arriving {
			key := n.relations.group.nestKey
			arrivingByGroup[key] = append(arrivingByGroup[key], n)
		}
	}
	for _, g := range p.groupsUnder(span) {
		before := len(p.events)
		p.takeTopLevelInstants(g.nodes, arrivingByGroup[g.nestKey])
		delete(arrivingByGroup, g.nestKey)
		if len(p.events) > before {
			g.nodes = slices.DeleteFunc(g.nodes, (*node).isLeaving)
		}
	}
	for _, arriving := range arrivingByGroup {
		p.takeTopLevelInstants(nil, arriving)
	}
}

// takeTopLevelInstants takes the instants of one group that no interval contains.
// It nests copies of the nodes, in which an open start has the end that it would get now.
func (p *passage) takeTopLevelInstants(held, arriving []*node) {
	isInstant := func(n *node) bool { return n.phase == marker.Instant }
	if !slices.ContainsFunc(held, isInstant) && !slices.ContainsFunc(arriving, isInstant) {
		return
	}
	all := slices.DeleteFunc(slices.Concat(held, arriving), (*node).isLeaving)
	copies := make([]node, len(all))
	toNest := make([]*node, len(all))
	for i, n := range all {
		copies[i] = *n
		if n.phase == marker.Start {
			copies[i].end = p.likelyEnd(n)
		}
		toNest[i] = &copies[i]
	}
	p.candidates.nest(toNest)
	for i, n := range all {
		if isInstant(n) && copies[i].parent == nil {
			n.state = removed
			p.events = append(p.events, n)
		}
	}
}

func (p *passage) likelyEnd(start *node) int64 {
	if end, ok := p.likelyEnds[start]; ok {
		return end
	}
	if group := start.relations.pairGroup; group != nil {
		if mate := group.mateOf(start); mate != nil {
			return mate.end
		}
	}
	return unknownEnd
}

// giveBack undoes the taking of instants.
func (e *engine) giveBack(instants []*node) {
	for _, n := range instants {
		n.state = waiting
		if n.relations.uncommitted {
			continue
		}
		// The instant's group may have been forgotten since.
		old := n.relations.group
		n.relations.group = e.nestGroupFor(old.nestKey, old.thread)
		n.relations.group.insert(n)
	}
}

// commit notes that the instants which were taken are events for good.
func (p *passage) commit() {
	p.stats.Events += int64(len(p.events) - p.merged)
	p.stats.Merged += int64(p.merged)
	for _, n := range p.events {
		if !n.relations.uncommitted {
			p.release(n)
		}
	}
}

// pass is a whole passage, for one span.
func (e *engine) pass(span spanRef, howMany func(events []*node) int) *Encoded {
	if !e.hasGroupsUnderSpans() {
		return nil
	}
	e.reparent()
	p := passage{engine: e}
	events := p.eventsOf(span, howMany)
	p.commit()
	return events
}
