package export

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// A nesting says which of a brood's markers lie in which. It names them by their indexes,
// and keeps its memory from one brood to the next.
type nesting struct {
	extents []extent
	// order has each thread's markers in a row, each after all that contain it.
	order []int32
	links []link
	// loose are the instants that lie in no interval.
	loose []int32
	// around has the intervals that contain the marker at hand, innermost last.
	around []int32
}

// An extent is what decides where a marker lies.
type extent struct {
	start, end, thread int64
	isInstant, isAsync bool
}

// A link has a marker's interval, and chains the instants of an interval in order of time.
type link struct{ parent, firstEvent, lastEvent, nextEvent int32 }

const none = -1

// nest reports false if two intervals of a thread overlap or touch. Then the parent that
// the mapper chooses may not be the innermost.
func (n *nesting) nest(b *brood) bool {
	n.order, n.links, n.loose, n.around = n.order[:0], n.links[:0], n.loose[:0], n.around[:0]
	n.extents = n.extents[:0]
	for i := range b.children {
		c := &b.children[i]
		m := b.record(c)
		n.extents = append(n.extents, extent{m.Time(), m.LastTime(), m.Thread(), c.isInstant, c.isAsync})
		n.order = append(n.order, int32(i))
		n.links = append(n.links, link{none, none, none, none})
	}
	slices.SortFunc(n.order, func(i, j int32) int {
		if x, y := &n.extents[i], &n.extents[j]; x.thread != y.thread {
			return cmp.Compare(x.thread, y.thread)
		}
		return n.outerFirst(i, j)
	})
	for _, i := range n.order {
		c := &n.extents[i]
		parent := n.innermostAt(c)
		isContainer := !c.isInstant && !c.isAsync
		switch {
		case parent != none && n.extents[parent].end < c.end:
			return false
		case isContainer:
			n.around = append(n.around, i)
		case c.isInstant:
			n.addEvent(parent, i)
		}
		n.links[i].parent = parent
	}
	return true
}

// outerFirst orders two markers as the mapper does.
func (n *nesting) outerFirst(i, j int32) int {
	x, y := &n.extents[i], &n.extents[j]
	switch {
	case x.start != y.start:
		return cmp.Compare(x.start, y.start)
	case x.end != y.end:
		return cmp.Compare(y.end, x.end)
	case x.rank() != y.rank():
		return cmp.Compare(x.rank(), y.rank())
	case x.isInstant:
		return cmp.Compare(i, j)
	}
	// An interval is recorded when it ends, so the later of two equals is the outer.
	return cmp.Compare(j, i)
}

// rank orders markers with the same times.
func (c *extent) rank() int {
	switch {
	case c.isInstant:
		return 2
	case c.isAsync:
		return 1
	}
	return 0
}

// innermostAt returns the innermost interval of a marker's thread that reaches its start.
func (n *nesting) innermostAt(c *extent) int32 {
	for len(n.around) > 0 {
		last := n.around[len(n.around)-1]
		if interval := &n.extents[last]; interval.thread == c.thread && interval.end >= c.start {
			return last
		}
		n.around = n.around[:len(n.around)-1]
	}
	return none
}

func (n *nesting) addEvent(interval, instant int32) {
	if interval == none {
		n.loose = append(n.loose, instant)
		return
	}
	l := &n.links[interval]
	if l.firstEvent == none {
		l.firstEvent = instant
	} else {
		n.links[l.lastEvent].nextEvent = instant
	}
	l.lastEvent = instant
}

func (n *nesting) hasLooseInstants() bool { return len(n.loose) > 0 }

// takeLooseInstants makes those of a nested brood the events of its span.
func (w *plainWriter) takeLooseInstants(to *span, b *brood) {
	slices.SortFunc(w.loose, w.outerFirst)
	for _, i := range w.loose {
		w.addEvent(to, b, &b.children[i])
	}
	b.instants -= len(w.loose)
	kept := b.children[:0]
	for i, c := range b.children {
		if !c.isInstant || w.links[i].parent != none {
			kept = append(kept, c)
		}
	}
	b.children = kept
}

// writeRow adds the intervals of a brood that is not tangled to a packer. Each is written
// straight into its request.
func (w *plainWriter) writeRow(b *brood, resource string, to *packer) {
	origin := wire.Origin{Resource: resource}
	for i := range b.children {
		c := &b.children[i]
		m := b.record(c)
		t := w.templates[m.TypeNumber()]
		origin.Scope = t.scope
		r := to.withRoom(wire.MaxGrowth(t.scope, t.maxSpanSize(m)))
		spans := w.appendInterval(r.spans.Begin(), t, b, c, b.parent.Span)
		r.endSingle(&origin, spans, &c.position, tally{markers: 1})
	}
}

// writeNested adds the intervals of a brood that has been nested to a packer, by way of the span s.
func (w *plainWriter) writeNested(b *brood, s *span, resource string, to *packer) {
	for _, i := range w.order {
		c, l := &b.children[i], w.links[i]
		if c.isInstant {
			continue
		}
		parent := b.parent.Span
		if l.parent != none {
			parent = record.SpanID(w.idOf(b, &b.children[l.parent]))
		}
		t := w.templates[b.record(c).TypeNumber()]
		s.reset(wire.Origin{Resource: resource, Scope: t.scope}, nil)
		s.more = w.appendInterval(s.more, t, b, c, parent)
		s.records = append(s.records, c.position)
		s.counts.Markers++
		for event := l.firstEvent; event != none; event = w.links[event].nextEvent {
			w.addEvent(s, b, &b.children[event])
		}
		to.add(s)
	}
}
