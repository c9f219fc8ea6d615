package mapper

import (
	"slices"

	"github.com/spanmark/spanmark/marker"
)

// A cut says how far a flush goes, in sequence numbers.
type cut struct {
	// ripe is the last marker that has waited for others to arrive.
	ripe int64
	// loneEnds is the last end that has waited for its start.
	loneEnds int64
	// stale is the last start that has waited for its end.
	stale int64
	// roots is the last thread root that has waited for more children.
	roots int64
}

// everything is the cut that leaves nothing held.
var everything = cut{forever - 1, forever - 1, forever - 1, forever - 1}

// A flush decides what is due. Placing is finished before writing starts,
// because a span needs its events and the places of what it links to.
type flush struct {
	*engine
	cut
	// work lists the lanes to place, each after the one that holds its parent.
	work []*lane
	// synthetic are the roots and carriers to write.
	synthetic []*record
}

func (e *engine) flush(c cut) {
	e.flushes++
	e.passedOver = 0
	e.pair(c)
	e.moveBereft()
	f := flush{engine: e, cut: c}
	f.findTops()
	for i := 0; i < len(f.work); i++ {
		f.placeLane(f.work[i])
	}
	for _, r := range f.synthetic {
		e.write(r, r.ties.lane)
	}
	for _, l := range f.work {
		for _, r := range l.records {
			if r.is(done) && r.phase == marker.Interval {
				e.write(r, l)
			}
		}
	}
	for _, l := range f.work {
		f.sweep(l)
	}
	e.out.send()
	clear(e.aside)
	e.traces, e.aside = e.traces[:0], e.aside[:0]
	e.dropEmptyLanes(e.lanesUpTo(c.ripe))
}

// owner returns the held interval that the lane's markers were recorded under.
func (e *engine) owner(l *lane) *record {
	if l.orphan || !l.parent.id.IsValid() {
		return nil
	}
	if r := e.named(l.parent); r != nil && r.phase != marker.Instant {
		return r
	}
	return nil
}

// findTops lists the lanes without an owner that are due, or are above one that is.
func (f *flush) findTops() {
	var path []*lane
	for _, l := range f.laneList[:f.lanesUpTo(f.ripe)] {
		if l.next > f.ripe && (l.root == nil || l.root.seq > f.roots) {
			continue
		}
		for path = path[:0]; l.visited != f.flushes; {
			l.visited, l.top = f.flushes, nil
			path = append(path, l)
			owner := f.owner(l)
			if owner != nil && owner.ties.lane.visited == f.flushes && owner.ties.lane.top == nil {
				l.orphan, owner = true, nil
			}
			switch {
			case owner != nil:
				l = owner.ties.lane
			case l.parent.id.IsValid() && !l.parent.trace.IsValid() && !l.resolved.IsValid():
				// Nothing says which trace the missing parent is in.
				l = f.move(l, spanRef{})
			default:
				l.top = l
				f.work = append(f.work, l)
			}
		}
		for _, below := range path {
			below.top = l.top
		}
	}
}

// sweep removes what a flush wrote from a lane, and finds when it is next due.
func (f *flush) sweep(l *lane) {
	first := l.firstAside
	l.records = slices.DeleteFunc(l.records, func(r *record) bool {
		if r.is(done) {
			if r.phase == marker.Interval {
				f.retire(r, l)
				r.parent = nil // Its batch may wait long, and is to keep no other alive.
			}
			return true
		}
		r.flags &^= placed | blocked
		r.parent = nil
		if r.seq > f.ripe {
			l.touch(r.seq)
		} else if r.ties != nil && r.ties.mate != nil {
			l.touch(max(r.ties.mate.seq, f.ripe+1))
		}
		known, _ := r.known()
		first = min(first, known)
		return false
	})
	l.records, l.aside, l.first = append(l.records, l.aside...), nil, first
	f.passedOver += len(l.records)
	if len(l.records) < cap(l.records)/4 {
		l.records = append([]*record(nil), l.records...)
	}
}

func (f *flush) retire(r *record, l *lane) {
	f.release(r)
	if f.whole || r.content.async || r.parent != nil && !r.parent.is(synthetic) {
		return
	}
	_, last := r.known()
	l.decided = max(l.decided, last)
}
