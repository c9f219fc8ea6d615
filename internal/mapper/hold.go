package mapper

import (
	"slices"
	"sort"

	"github.com/spanmark/spanmark/marker"
)

// hold takes an arrival in.
func (e *engine) hold(a *arrival) {
	e.seq++
	e.countPhase(a.phase)
	e.count(a.verdict)
	if a.end < a.start {
		a.end = a.start
		e.stats.Reversed++
	}
	first, last := a.known()
	a.proc.last = max(a.proc.last, last)
	if a.verdict.dropped {
		if a.phase == marker.Interval {
			e.bequeath(a.self, a.lane.parent)
		}
		return
	}
	r := a.home
	if r == nil {
		r = e.newRecord()
	}
	*r = a.record
	r.seq = e.seq
	e.stats.Held.Markers++

	if a.lane.parent.id.IsValid() {
		a.lane.parent = e.heir(a.lane.parent)
	}
	l := e.laneFor(a.lane, a.origin)
	if first < l.decided && !r.content.async && r.phase != marker.End {
		r.flags |= late
		e.stats.Late++
	}
	l.first, l.last = min(l.first, first), max(l.last, last)
	if r.ties == nil {
		l.insert(r)
		return
	}
	e.stats.Held.Bytes += int64(r.ties.size)
	r.ties.lane, r.ties.arrived = l, r.seq
	if r.phase == marker.End {
		l.ends++
	} else {
		l.insert(r)
	}
	if r.phase == marker.Start || r.phase == marker.End {
		e.trackFor(a.track).insert(r)
	}
	switch {
	case r.phase == marker.End, r.phase == marker.Instant && !e.whole:
	case a.self.id.IsValid():
		e.name(r)
	case r.phase == marker.Start:
		// Its children may need its id before its end changes its times.
		r.ties.self.id = r.id()
	}
}

// known returns the earliest and latest of the record's known times.
func (r *record) known() (first, last int64) {
	switch {
	case r.start == dawn:
		return r.end, r.end
	case r.end == forever:
		return r.start, r.start
	}
	return r.start, r.end
}

func (e *engine) countPhase(p marker.Phase) {
	switch p {
	case marker.Instant:
		e.stats.Instants++
	case marker.Interval:
		e.stats.Intervals++
	case marker.Start:
		e.stats.Starts++
		e.stats.Held.OpenIntervals++
	case marker.End:
		e.stats.Ends++
		e.stats.Held.OpenIntervals--
	}
}

// newRecord allocates in bulk, for a file, whose records are freed together.
func (e *engine) newRecord() *record {
	if len(e.slab) == 0 {
		e.slab = make([]record, min(e.seq, 4096))
	}
	r := &e.slab[0]
	e.slab = e.slab[1:]
	return r
}

// release books that a record is no longer held.
func (e *engine) release(r *record) {
	r.flags |= done
	e.stats.Held.Markers--
	if r.ties == nil {
		return
	}
	e.stats.Held.Bytes -= int64(r.ties.size)
	// A file's links may lead to what is already written.
	if !e.whole && r.phase == marker.Interval {
		e.unname(r)
	}
}

func (e *engine) laneFor(key laneKey, o origin) *lane {
	l := e.lastLane
	if l == nil || l.laneKey != key {
		if l = e.findLane(key); l == nil {
			l = e.newLane(key, o.proc)
		}
		e.lastLane = l
	}
	l.hasThread = l.hasThread || o.hasThread
	if l.threadName == "" && o.threadName != "" {
		l.threadName = validText(o.threadName)
	}
	return l
}

// findLane returns a lane, or nil. Most spans have only one under them, and
// that is not in the map.
func (e *engine) findLane(key laneKey) *lane {
	if key.parent.id.IsValid() {
		siblings := e.under(key.parent)
		if len(siblings) == 0 {
			return nil
		}
		if siblings[0].laneKey == key {
			return siblings[0]
		}
	}
	return e.lanes[key]
}

func (e *engine) newLane(key laneKey, p *process) *lane {
	l := &lane{laneKey: key, born: e.seq, origin: origin{proc: p}, first: forever, last: dawn, decided: dawn, next: forever, mapped: true}
	if end, ok := e.decided.get(key.digest()); ok {
		l.decided = end
	}
	e.stats.Held.Bytes += laneSize
	e.laneList = append(e.laneList, l)
	if key.parent.id.IsValid() {
		siblings := e.under(key.parent)
		l.mapped = len(siblings) > 0
		e.setUnder(key.parent, append(siblings, l))
	}
	if l.mapped {
		e.lanes[key] = l
	}
	return l
}

func (l *lane) insert(r *record) {
	l.records = append(roomForMore(l.records), r)
	l.touch(r.seq)
}

// touch has the lane looked at by the first flush that reaches seq.
func (l *lane) touch(seq int64) { l.next = min(l.next, seq) }

func (l *lane) empty() bool { return len(l.records) == 0 && l.ends == 0 && l.root == nil }

// lanesUpTo returns how many lanes were made by the time that seq arrived. A
// flush that goes no further need not look at the rest.
func (e *engine) lanesUpTo(seq int64) int {
	return sort.Search(len(e.laneList), func(i int) bool { return e.laneList[i].born > seq })
}

// dropEmptyLanes forgets those of the first n lanes that hold nothing.
func (e *engine) dropEmptyLanes(n int) {
	e.lastLane = nil
	var parents []spanRef
	e.laneList = deleteInFront(e.laneList, n, func(l *lane) bool {
		if l.gone = l.empty(); !l.gone {
			e.passedOver++
			return false
		}
		if l.mapped {
			delete(e.lanes, l.laneKey)
		}
		e.stats.Held.Bytes -= laneSize
		if l.decided != dawn {
			e.decided.put(l.digest(), l.decided)
		}
		// A span may have very many lanes, so its list is cleaned once a flush.
		switch siblings := e.under(l.parent); {
		case len(siblings) == 1:
			e.setUnder(l.parent, nil)
		case len(siblings) > 1 && siblings[0].swept != e.flushes:
			siblings[0].swept = e.flushes
			parents = append(parents, l.parent)
		}
		return true
	})
	for _, parent := range parents {
		e.setUnder(parent, slices.DeleteFunc(e.under(parent), func(l *lane) bool { return l.gone }))
	}
}

// deleteInFront is slices.DeleteFunc for the first n items only. It does not
// move the others.
func deleteInFront[T any](items []T, n int, del func(T) bool) []T {
	kept := slices.DeleteFunc(items[:n], del)
	deleted := n - len(kept)
	copy(items[deleted:], kept)
	clear(items[:deleted])
	return items[deleted:]
}
