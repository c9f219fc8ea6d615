package export

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/proc"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// A shortcut takes the commonest markers past the mapper: the instants and whole intervals
// of one span, if they are plain and nest neatly. It holds their records for as long as
// the mapper would, and then writes their OTLP straight from those.
//
// The markers of one span are all in the shortcut or all in the mapper. At the first thing
// that it has no answer for, the shortcut hands the span's markers over. So it needs no
// rule of its own, and a property test holds it to the mapper's spans.
type shortcut struct {
	markers *markers
	writer  plainWriter

	// byParent has each brood under the key of its span. If two spans have one key, the mapper
	// gets the markers of the later.
	byParent map[uint64]*brood
	// last is the brood that this pass added to last, or nil.
	last *brood
	// queue has the broods in the order in which they began. Some may have been emptied.
	queue []*brood
	// size is the memory of the broods in the queue, and instants counts theirs.
	size, instants int
	// spares are empty broods, whose memory is sparesSize. begunAt is when a brood was last begun.
	spares     []*brood
	sparesSize int
	begunAt    time.Time
}

// A brood is the markers that were recorded under one span.
type brood struct {
	parent record.IDs
	// firstAt and lastAt are when its first and its last marker were read.
	firstAt, lastAt time.Time
	// children are in the order in which they were read, and records holds theirs.
	children []child
	records  []byte
	instants int
	// isTangled is false while the children are intervals of one thread, each after the last has ended.
	// lastEnd and lastThread are the last child's.
	isTangled           bool
	lastEnd, lastThread int64
	// size is what the brood counts for in shortcut.size.
	size int
}

// A child is a marker of a brood. It has no pointer.
type child struct {
	position ring.Position
	// from and to are where its record lies in the brood's, which has at most maxBroodBytes.
	from, to  uint16
	isInstant bool
	// isAsync says that an interval can be no parent.
	isAsync bool
}

const (
	// childSize is about the memory of a child, and broodSize that of a brood without any.
	childSize = 32
	broodSize = 176 + wire.PackedSlack
	// likelyChildren bounds the room that a brood begins with.
	likelyChildren = 16
	// Past maxShortcutBytes, the oldest broods are decided early.
	maxShortcutBytes = 16 << 20
	// maxBroodBytes keeps the events of one span far under what the mapper puts on one.
	maxBroodBytes = 64 << 10
	// maxEventGrowth bounds how many times its brood's size the events of a span take.
	maxEventGrowth = 24
)

func (b *brood) record(c *child) record.Marker { return b.records[c.from:c.to] }

// add reports whether the shortcut has taken a marker. If not, it holds none of that
// marker's span any more.
func (s *shortcut) add(m record.Marker, at *ring.Position) bool {
	kind := m.Kind()
	isWhole := kind == record.KindInstant || kind == record.KindInterval || kind == record.KindFinish
	isPlain, isAsync := s.writer.classify(m)
	b := s.last
	switch {
	case !isWhole || !isPlain:
		b = nil
	case b == nil || !m.IsUnder(&b.parent):
		b = s.broodOf(m.Parent())
	}
	if b == nil || b.size+len(m) > maxBroodBytes {
		s.handOver(m.Parent())
		return false
	}

	isInstant := kind == record.KindInstant
	count, from := len(b.children), len(b.records)
	followsLast := count == 0 || b.lastThread == m.Thread() && b.lastEnd < m.Time()
	b.isTangled = b.isTangled || isInstant || !followsLast
	b.lastEnd, b.lastThread = m.LastTime(), m.Thread()
	if isInstant {
		b.instants++
		s.instants++
	}
	b.size += childSize + len(m)
	s.size += childSize + len(m)

	b.children = slices.Grow(b.children, 1)[:count+1]
	c := &b.children[count] // Filling it in its place is quicker than copying it there.
	c.position, c.from, c.to = *at, uint16(from), uint16(from+len(m))
	c.isInstant, c.isAsync = isInstant, isAsync
	if cap(b.records)-from < len(m)+wire.PackedSlack {
		b.records = slices.Grow(b.records, len(m)+wire.PackedSlack)
	}
	b.records = append(b.records, m...)
	return true
}

// keyOf mixes in the trace, since made-up span ids may repeat from one trace to the next.
func keyOf(ids *record.IDs) uint64 {
	return binary.LittleEndian.Uint64(ids.Span[:]) + record.Mix(binary.LittleEndian.Uint64(ids.Trace[8:]))
}

// find returns a span's brood, or nil.
func (s *shortcut) find(parent *record.IDs) *brood {
	if b := s.byParent[keyOf(parent)]; b != nil && b.parent == *parent {
		return b
	}
	return nil
}

// broodOf returns a span's brood, which it begins if need be. It returns nil if the mapper
// has the span's markers, or is to get them.
func (s *shortcut) broodOf(parent record.IDs) *brood {
	key := keyOf(&parent)
	b := s.byParent[key]
	switch {
	case b != nil && b.parent == parent:
	case b != nil || !parent.Span.IsValid() || !parent.Trace.IsValid():
		return nil
	case s.markers.stream.HoldsUnderSpans() && s.markers.stream.HoldsUnder(parent.Trace, parent.Span):
		return nil
	default:
		b = s.newBrood()
		b.parent, b.firstAt, b.size = parent, s.markers.now, broodSize
		s.size += broodSize
		if s.last != nil { // Requests are much alike, so this saves growing step by step.
			b.children = slices.Grow(b.children, min(len(s.last.children), likelyChildren))
			b.records = slices.Grow(b.records, min(len(s.last.records), likelyChildren*128))
		}
		s.byParent[key] = b
		s.queue = append(s.queue, b)
	}
	b.lastAt, s.last = s.markers.now, b
	return b
}

func (s *shortcut) newBrood() *brood {
	s.begunAt = s.markers.now
	last := len(s.spares) - 1
	if last < 0 {
		return new(brood)
	}
	b := s.spares[last]
	s.spares[last], s.spares = nil, s.spares[:last]
	s.sparesSize -= b.capacity()
	if last >= 2 {
		prefetch(s.spares[last-1], s.spares[last-2])
	}
	return b
}

// prefetch readies the two broods whose turns come next. They were last touched seconds ago.
// The lists of the second are found only once it has been fetched itself.
func prefetch(first, second *brood) {
	proc.Prefetch(first.records[:min(cap(first.records), likelyChildren*128)])
	proc.Prefetch(first.children[:min(cap(first.children), likelyChildren)])
	proc.PrefetchOne(second)
}

// recycle keeps an empty brood for its memory, unless the spares have as much as can be in use.
func (s *shortcut) recycle(b *brood) {
	if s.sparesSize < maxShortcutBytes {
		s.spares = append(s.spares, b)
		s.sparesSize += b.capacity()
	}
}

func (b *brood) capacity() int { return cap(b.children)*childSize + cap(b.records) }

// handOver gives the markers of a span to the mapper.
func (s *shortcut) handOver(parent record.IDs) {
	b := s.find(&parent)
	if b == nil {
		return
	}
	for i := range b.children {
		c := &b.children[i]
		if s.markers.decode(b.record(c), s.writer.idOf(b, c)) {
			s.markers.pass(ticket{position: c.position, hasRecord: true, counted: true})
		}
	}
	s.empty(b)
}

// empty ends a brood, which stays in the queue until its turn. Its memory is for another.
func (s *shortcut) empty(b *brood) {
	delete(s.byParent, keyOf(&b.parent))
	s.last = nil
	s.size -= b.size
	s.instants -= b.instants
	b.children, b.records, b.instants, b.size = b.children[:0], b.records[:0], 0, 0
	b.isTangled = false
}

// addEvents gives a span that has ended the instants under it that lie in no interval, or
// else hands them to the mapper.
func (s *shortcut) addEvents(to *span, ids record.IDs, room int) {
	if s.instants == 0 {
		return
	}
	b := s.find(&ids)
	if b == nil || b.instants == 0 {
		return
	}
	if room < maxEventGrowth*b.size || !s.writer.nest(b) {
		s.handOver(ids)
		return
	}
	s.instants -= len(s.writer.loose)
	s.writer.takeLooseInstants(to, b)
	if len(b.children) == 0 {
		s.empty(b)
	}
}

// flush decides the broods that began by a time, and older ones while there are too many.
func (s *shortcut) flush(due time.Time) {
	s.last = nil // The next pass has another time for its lastAt.
	decided := 0
	for i, b := range s.queue {
		isEarly := b.firstAt.After(due)
		if len(b.children) > 0 && isEarly && s.size <= maxShortcutBytes {
			break
		}
		if i+2 < len(s.queue) {
			prefetch(s.queue[i+1], s.queue[i+2])
		}
		if len(b.children) > 0 {
			s.decide(b, isEarly || !b.lastAt.After(due))
		}
		s.recycle(b)
		decided++
	}
	clear(s.queue[:decided])
	s.queue = s.queue[decided:]
	if s.markers.now.Sub(s.begunAt) > sparesLast {
		s.spares, s.sparesSize = nil, 0
	}
}

// decide writes a brood's intervals, or else hands it over: if it is still growing, does
// not nest neatly, or has instants that wait for their span.
func (s *shortcut) decide(b *brood, isWhole bool) {
	switch m := s.markers; {
	case isWhole && !b.isTangled:
		s.writer.writeRow(b, m.resource, &m.destination.packer)
	case isWhole && s.writer.nest(b) && !s.writer.hasLooseInstants():
		s.writer.writeNested(b, &m.made, m.resource, &m.destination.packer)
	default:
		s.handOver(b.parent)
		return
	}
	s.empty(b)
}
