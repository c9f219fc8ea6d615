package window

import (
	"cmp"
	"maps"
	"slices"
)

// A RangeKind says what the runtime was doing in a range.
type RangeKind uint8

// The kinds.
const (
	// Pause is a stop of the world.
	Pause RangeKind = iota
	// Assist is marking that a goroutine had to do before it could allocate.
	Assist
	// Mark is a cycle's concurrent mark phase.
	Mark
)

// A Range is some of the runtime's own work.
type Range struct {
	Kind       RangeKind
	Start, End int64
	// Goroutine is that of an Assist, and Reason that of a Pause.
	Goroutine int64
	Reason    string
}

// An edge is the start of a range, or with isEnd its end. Either way it has its time in Start.
type edge struct {
	Range
	isEnd bool
}

// takeEdge also takes edges from before the query, since a range may go on into that.
func (s *scanner) takeEdge(kind byte, a uint64) {
	var e edge
	switch kind {
	case evSTWBegin:
		e.Kind, e.Reason = Pause, s.text(a)
	case evSTWEnd:
		e.Kind, e.isEnd = Pause, true
	case evGCMarkAssistBegin, evGCMarkAssistEnd:
		e.Kind, e.Goroutine, e.isEnd = Assist, s.running, kind == evGCMarkAssistEnd
	case evGCBegin, evGCEnd:
		e.Kind, e.isEnd = Mark, kind == evGCEnd
	default:
		return
	}
	if s.tick <= s.untilTick {
		e.Start = s.now()
		s.edges = append(s.edges, e)
	}
}

// Ranges returns those that have both ends in the generations that were scanned, in order of their ends.
// It also returns those that have only a start there.
func (r *Result) Ranges() (ranges, unfinished []Range) {
	type owner struct {
		kind      RangeKind
		goroutine int64
	}
	slices.SortStableFunc(r.edges, func(a, b edge) int { return cmp.Compare(a.Start, b.Start) })
	open := map[owner]Range{}
	for _, e := range r.edges {
		key := owner{e.Kind, e.Goroutine}
		begun, isOpen := open[key]
		if !e.isEnd {
			open[key] = e.Range
		} else if isOpen {
			begun.End = e.Start
			ranges = append(ranges, begun)
			delete(open, key)
		}
	}
	return ranges, slices.Collect(maps.Values(open))
}
