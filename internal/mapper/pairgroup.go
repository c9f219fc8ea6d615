package mapper

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

type pairKey struct {
	trace  trace.TraceID
	digest Digest
}

// pairKeyOf returns what a half has in common with those that it may pair with.
// A marker's own key reaches across threads and, within a trace, across processes.
func pairKeyOf(m *marker.Marker, place nestKey, s *shape) pairKey {
	digest := s.digest
	switch {
	case m.Key == "":
		digest = digest.With(uint64(place.process)).WithInt(place.threadID)
	case m.Trace.IsValid():
		digest = digest.WithText(m.Key)
	default:
		digest = digest.With(uint64(place.process)).WithText(m.Key)
	}
	return pairKey{m.Trace, digest.WithInt(place.epoch)}
}

// A pairGroup holds the starts and ends that may pair with each other.
type pairGroup struct {
	key    pairKey
	halves []*node
	// madeAt is the number of the marker for which the group was made.
	madeAt int64
	// oldestStart and oldestEnd are the lowest numbers among the halves, or never.
	oldestStart, oldestEnd int64
	// matched says that the mates of the halves are up to date.
	matched bool
}

func (e *engine) pairGroupFor(key pairKey) *pairGroup {
	p := e.findPairGroup(key)
	if p == nil {
		p = &pairGroup{key: key, madeAt: e.taken, oldestStart: never, oldestEnd: never}
		e.addPairGroup(p)
		e.pairGroups = append(e.pairGroups, p)
		e.stats.Held.Bytes += pairGroupSize
	}
	return p
}

func (p *pairGroup) insert(half *node) {
	p.halves = append(p.halves, half)
	p.matched = false
	p.noteAge(half)
	half.relations.pairGroup = p
}

func (p *pairGroup) noteAge(half *node) {
	if half.phase == marker.Start {
		p.oldestStart = min(p.oldestStart, half.number)
	} else {
		p.oldestEnd = min(p.oldestEnd, half.number)
	}
}

// removePaired keeps only the nodes that are still halves.
func (p *pairGroup) removePaired() {
	p.halves = slices.DeleteFunc(p.halves, func(n *node) bool { return !n.isHalf() || n.isLeaving() })
	p.oldestStart, p.oldestEnd = never, never
	for _, half := range p.halves {
		p.noteAge(half)
	}
}

func (p *pairGroup) match() {
	if !p.matched {
		matchHalves(p.halves)
		p.matched = true
	}
}

// mateOf returns the end that a start of the group would pair with now, or nil.
func (p *pairGroup) mateOf(start *node) *node {
	p.match()
	return start.relations.mate
}

// matchHalves sorts starts and ends by time and sets their mates, last in,
// first out. It decides nothing: a half that arrives later may change the mates.
func matchHalves(halves []*node) {
	slices.SortFunc(halves, func(a, b *node) int {
		aTime, _ := a.knownTimes()
		bTime, _ := b.knownTimes()
		return cmp.Or(cmp.Compare(aTime, bTime), cmp.Compare(a.number, b.number))
	})
	openStarts, loneEnds := make([]*node, 0, 8), make([]*node, 0, 8)
	for _, half := range halves {
		var mate *node
		switch {
		case half.phase == marker.End && len(openStarts) > 0:
			mate = openStarts[len(openStarts)-1]
			openStarts = openStarts[:len(openStarts)-1]
		case half.phase == marker.End:
			loneEnds = append(loneEnds, half)
		case len(loneEnds) > 0 && loneEnds[len(loneEnds)-1].end == half.start:
			// An interval without length, whose end arrived first.
			mate = loneEnds[len(loneEnds)-1]
			loneEnds = loneEnds[:len(loneEnds)-1]
		default:
			openStarts = append(openStarts, half)
		}
		half.relations.mate = mate
		if mate != nil {
			mate.relations.mate = half
		}
	}
}
