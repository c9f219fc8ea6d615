package mapper

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

func (e *engine) trackFor(key trackKey) *track {
	t := e.track(key)
	if t == nil {
		t = &track{key: key, born: e.seq, oldestStart: forever, oldestEnd: forever}
		e.addTrack(t)
		e.stats.Held.Bytes += trackSize
		e.trackList = append(e.trackList, t)
	}
	return t
}

func (t *track) insert(r *record) {
	t.records = append(t.records, r)
	r.ties.track = t
	t.matched = false
	t.note(r)
}

func (t *track) note(r *record) {
	if r.phase == marker.Start {
		t.oldestStart = min(t.oldestStart, r.seq)
	} else {
		t.oldestEnd = min(t.oldestEnd, r.seq)
	}
}

func (t *track) match() {
	if !t.matched {
		matchHalves(t.records)
		t.matched = true
	}
}

// matchHalves sorts starts and ends by time and sets their mates, last in,
// first out. It decides nothing: a half that arrives later may change them.
func matchHalves(halves []*record) {
	slices.SortFunc(halves, func(a, b *record) int {
		at, _ := a.known()
		bt, _ := b.known()
		return cmp.Or(cmp.Compare(at, bt), cmp.Compare(a.seq, b.seq))
	})
	open, lone := make([]*record, 0, 8), make([]*record, 0, 8)
	for _, r := range halves {
		var mate *record
		switch {
		case r.phase == marker.End && len(open) > 0:
			mate, open = open[len(open)-1], open[:len(open)-1]
		case r.phase == marker.End:
			lone = append(lone, r)
		case len(lone) > 0 && lone[len(lone)-1].end == r.start:
			// An interval without length, whose end arrived first.
			mate, lone = lone[len(lone)-1], lone[:len(lone)-1]
		default:
			open = append(open, r)
		}
		if r.ties.mate = mate; mate != nil {
			mate.ties.mate = r
		}
	}
}

// pair makes intervals of the starts and ends that have waited long enough.
func (e *engine) pair(c cut) {
	n := sort.Search(len(e.trackList), func(i int) bool { return e.trackList[i].born > c.ripe })
	e.trackList = deleteInFront(e.trackList, n, func(t *track) bool {
		if t.oldestEnd > c.ripe && t.oldestStart > c.stale {
			e.passedOver++
			return false
		}
		t.match()
		for _, r := range t.records {
			switch mate := r.ties.mate; {
			case r.phase == marker.Interval || r.is(done):
			case r.phase == marker.Start && mate != nil && (mate.seq <= c.ripe || r.seq <= c.stale):
				e.join(r, mate)
			case r.phase == marker.Start && r.seq <= c.stale:
				e.stats.Unfinished++
				e.stats.Held.OpenIntervals--
				e.complete(r, nil)
			case r.phase == marker.End && mate == nil && r.seq <= c.loneEnds:
				e.adopt(r)
			}
		}
		t.oldestStart, t.oldestEnd = forever, forever
		t.records = slices.DeleteFunc(t.records, func(r *record) bool {
			gone := r.phase == marker.Interval || r.is(done)
			if !gone {
				t.note(r)
			}
			return gone
		})
		if e.passedOver += len(t.records); len(t.records) > 0 {
			return false
		}
		e.removeTrack(t)
		e.stats.Held.Bytes -= trackSize
		return true
	})
}

// join makes a start the interval that it forms with an end.
func (e *engine) join(start, end *record) {
	e.stats.Paired++
	start.end, start.seq = end.end, max(start.seq, end.seq)
	start.ties.arrived = min(start.ties.arrived, end.seq)
	start.ties.lane.last = max(start.ties.lane.last, end.end)
	if rare := end.ties.rare; rare != nil {
		start.ties.rarely().links = append(start.ties.rarely().links, rare.links...)
		start.ties.rare.extras = append(start.ties.rare.extras, rare.extras...)
	}
	start.ties.size, end.ties.size = start.ties.size+end.ties.size, 0
	end.ties.lane.ends--
	e.release(end)
	e.complete(start, end.content)
}

// adopt makes an interval of an end that has no start.
func (e *engine) adopt(end *record) {
	e.stats.StartUnknown++
	e.stats.Held.OpenIntervals++
	end.ties.lane.ends--
	end.ties.lane.insert(end)
	// The end of an unfinished span that is already written must not repeat its id.
	end.ties.self.id = end.content.shape.digest.withSpan(end.id()).spanID()
	e.complete(end, nil)
}

// complete runs the rules on a half that has become an interval. If it is a
// start, end is the content of its end, or nil.
func (e *engine) complete(r *record, end *content) {
	r.phase, r.ties.mate, r.ties.track = marker.Interval, nil, nil
	r.flags &^= doomed
	r.ties.lane.touch(r.seq)
	d, c, duration := &e.draft, r.content, unknownDuration
	d.traits = *c.traits
	if end != nil {
		duration = time.Duration(r.end - r.start)
		e.merge(&d.traits, end.traits)
	}
	if !e.whole && len(d.shape.steps) == 0 && (end == nil || end.shape == c.shape) {
		if c.traits = d.share(); end != nil {
			c.addFields(end)
		}
		return
	}
	if d.fields = c.appendFields(d.fields[:0]); end != nil && !c.sameFields(end) {
		d.fields = end.appendFields(d.fields)
	}
	d.applyRules(e.rules, false, duration)
	d.verdict.dropped = d.verdict.dropped && !r.is(relied)
	e.count(d.verdict)
	switch {
	case d.verdict.dropped:
		if e.unname(r) {
			e.bequeath(r.ties.self, r.ties.lane.parent)
		}
		e.release(r)
	case e.whole:
		r.content = e.sharedContent()
	default:
		e.fill(r.content)
	}
}

// sameFields reports whether an end is known only to repeat its start's fields.
func (c *content) sameFields(end *content) bool {
	return end.shape == c.shape && end.packed == c.packed && len(end.values) == 0
}

// addFields adds those of an end of the same shape. They go last, where they win.
func (c *content) addFields(end *content) {
	if !c.sameFields(end) {
		c.packed, c.values = c.packed+end.packed, slices.Concat(c.values, end.values)
	}
	c.size += end.size
}

// merge adds an end's traits to its start's. The end's status wins, and it
// supplies what the start lacks.
func (e *engine) merge(c, end *traits) {
	c.stack, c.window = cmp.Or(c.stack, end.stack), cmp.Or(c.window, end.window)
	if end.status != ptrace.StatusCodeUnset {
		c.status, c.statusMessage = end.status, end.statusMessage
	}
	if c.shape == end.shape {
		return
	}
	key := c.shape.shapeKey
	if key.markerType == "" && end.shape.markerType != "" {
		key.markerType, key.source = end.shape.markerType, end.shape.source
	}
	if key.category == "" {
		key.category, key.subcategory = end.shape.category, cmp.Or(key.subcategory, end.shape.subcategory)
	}
	c.shape = e.shapeOf(key)
}
