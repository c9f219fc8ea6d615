package ring

import (
	"cmp"
	"slices"
	"sync/atomic"
)

// A Reader takes each record of one tier once. Only one goroutine may call Drain
// and EndDrain. Any may call its other methods.
type Reader struct {
	buffer *Buffer
	tier   *tier
	// index is the reader's place among those of its tier.
	index int
	// due is signalled when the reader should not wait for its next turn.
	due         chan struct{}
	busy        atomic.Bool
	overwritten Counter

	// These keep their memory from one call of Drain to the next. Each copy has a part
	// of copied, of others and of spans.
	looks         []look
	copies        []chunkCopy
	copied        []byte
	others, spans []uint32
	joiner        joiner
	// visited is the record at hand.
	visited Record
}

// Reader returns the reader of a destination.
func (b *Buffer) Reader(destination int) *Reader { return b.tiers[0].readers[destination] }

// UnsampledReader returns the reader of the unsampled tier: see [Config.Flight].
func (b *Buffer) UnsampledReader() *Reader { return b.tiers[1].readers[0] }

// A look is how a chunk stood before a call of Drain copied any.
type look struct {
	sequence uint64
	end      fillLevel
}

// A chunkCopy is what one call of Drain takes from a chunk.
type chunkCopy struct {
	data []byte
	// start is the position of data's first byte.
	start Position
	// others and spans say where in data the records begin that the call visits.
	others, spans []uint32
}

// Due signals when the ring is filling, or somebody waits for the reader.
func (r *Reader) Due() <-chan struct{} { return r.due }

// Wake signals [Reader.Due].
func (r *Reader) Wake() {
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// SetBusy says whether the reader is trying to deliver records. While it is, no
// unsampled record replaces one that it has not acknowledged.
func (r *Reader) SetBusy(busy bool) { r.busy.Store(busy) }

// Overwritten counts the records that were overwritten before the reader drained them.
func (r *Reader) Overwritten() Counts { return r.overwritten.Load() }

// Drain visits each record that it has not visited before, from a copy, so that
// visit may take its time. It must not change or keep the Record, but the
// payload is valid until the next call.
//
// Everything that was written before the call is visited or counted as
// overwritten; a record that lost a fragment is counted by a later call.
//
// A goroutine that moves between Ps writes to several chunks, so Drain first
// looks where each chunk ends, and only then copies the chunks. It visits spans
// up to those ends, and before them every other record that it copied. Thus
// whatever was written before a span is visited before that span.
func (r *Reader) Drain(visit func(*Record)) { r.DrainWithOpen(nil, visit) }

// DrainWithOpen is [Reader.Drain] that first visits the open records, as [Buffer.VisitOpen] does,
// if visitOpen is not nil. It does so between looking and copying. So what was open when a
// visited span was written is visited too: as open, as a record, or as both. The one exception
// is a record that [Buffer.WriteFrom] is just writing in fragments, or to a shared chunk.
func (r *Reader) DrainWithOpen(visitOpen func(payload []byte), visit func(*Record)) {
	r.lookAtChunks()
	if visitOpen != nil {
		for s := range r.buffer.openSlots {
			if !s.isLeaving {
				visitOpen(s.Record)
			}
		}
	}
	r.copyUndrained()
	if r.buffer.blocking {
		r.buffer.wakeWriters()
	}
	for i := range r.copies {
		r.visitAt(&r.copies[i], r.copies[i].others, visit)
	}
	for i := range r.copies {
		r.visitAt(&r.copies[i], r.copies[i].spans, visit)
	}
	r.overwritten.Add(r.joiner.expire())
}

// lookAtChunks fills r.looks.
func (r *Reader) lookAtChunks() {
	r.looks = r.looks[:0]
	for i := range r.buffer.chunks {
		c := &r.buffer.chunks[i]
		c.mu.Lock()
		r.looks = append(r.looks, look{c.sequence, c.committed()})
		c.mu.Unlock()
	}
}

// copyUndrained fills r.copies, in the order in which the chunks were begun.
func (r *Reader) copyUndrained() {
	r.copies, r.copied = r.copies[:0], r.copied[:0]
	r.others, r.spans = r.others[:0], r.spans[:0]
	chunks, oldest := r.buffer.chunks, 0
	for i := range r.looks {
		if r.looks[i].sequence < r.looks[oldest].sequence {
			oldest = i
		}
	}
	// The oldest is the next to be overwritten, and chunks are reused roughly in turn.
	for i := range chunks {
		next := (oldest + i) % len(chunks)
		r.copyChunk(&chunks[next], r.looks[next])
	}
	slices.SortFunc(r.copies, func(a, b chunkCopy) int { return cmp.Compare(a.start.Sequence, b.start.Sequence) })
}

// copyChunk copies the undrained records of a chunk, and marks them as drained.
func (r *Reader) copyChunk(c *chunk, before look) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.tier != r.tier {
		return
	}
	p, end := &c.progress[r.index], c.committed()
	if p.spansDrained == end {
		return
	}
	spansEnd := before.end
	if c.sequence != before.sequence { // It was reused, so all its spans are too new.
		spansEnd = 0
	}
	first := p.spansDrained.bytes()
	start := len(r.copied)
	r.copied = append(r.copied, c.body[first:end.bytes()]...)
	r.addCopy(r.copied[start:], Position{Sequence: c.sequence, Offset: uint32(first), home: c.index},
		p.othersDrained.bytes()-first, spansEnd.bytes()-first)
	p.othersDrained = end
	p.spansDrained = spansEnd
}

// addCopy lists the records of a copy: the spans up to one offset, and the others from
// another on. The copy is still in the CPU's cache, which it will not be at their visit.
func (r *Reader) addCopy(data []byte, start Position, othersFrom, spansUntil int) {
	others, spans := r.others, r.spans
	for at := 0; len(data)-at >= frameSize; {
		frame := le.Uint32(data[at:])
		length := int(frame >> 8)
		if length == 0 || at+frameSize+length > len(data) { // Somebody has damaged the mapped file.
			break
		}
		switch isSpan := Class(frame).isSpan(); {
		case isSpan && at < spansUntil:
			spans = append(spans, uint32(at))
		case !isSpan && at >= othersFrom:
			others = append(others, uint32(at))
		}
		at += frameSize + length
	}
	r.copies = append(r.copies, chunkCopy{data, start, others[len(r.others):], spans[len(r.spans):]})
	r.others, r.spans = others, spans
}

// visitAt visits the records that begin at some offsets of a copy.
func (r *Reader) visitAt(c *chunkCopy, offsets []uint32, visit func(*Record)) {
	record := &r.visited
	record.Sequence, record.home = c.start.Sequence, c.start.home
	for _, at := range offsets {
		frame := le.Uint32(c.data[at:])
		end := at + frameSize + frame>>8
		record.Payload = c.data[at+frameSize : end : end]
		record.Offset = c.start.Offset + at
		record.Class, record.counting = Class(frame), Class(frame)&countingBits
		if record.Class.isFragment() {
			r.visitIfWhole(record, visit)
		} else {
			visit(record)
		}
	}
}

func (r *Reader) visitIfWhole(fragment *Record, visit func(*Record)) {
	if joined, whole := r.joiner.add(*fragment); whole {
		visit(&joined)
	}
}

// EndDrain counts the records that still lack a fragment as overwritten.
func (r *Reader) EndDrain() { r.overwritten.Add(r.joiner.expireAll()) }

// Visit visits every record that the ring holds, beside the writers and the
// readers. A payload is valid until visit returns.
func (b *Buffer) Visit(visit func(Record)) { b.VisitSince(0, visit) }

// VisitSince is [Buffer.Visit] for the records that were written since a Unix time, among others.
func (b *Buffer) VisitSince(unixNano int64, visit func(Record)) {
	b.visitHeld(nil, visit, func(c *chunk) (stretch, fillLevel) {
		if sealedAt := c.sealedAt.Load(); sealedAt != 0 && sealedAt < unixNano {
			return stretch{}, 0
		}
		end := c.committed()
		return stretch{until: uint32(end.bytes())}, end
	})
}

// visitHeld visits the ring's records from a copy of one chunk at a time, in no set order of chunks.
// It looks only at some chunks, unless that set is nil.
// choose is called with the chunk locked. It says which part to visit, and up to where that includes spans.
func (b *Buffer) visitHeld(only chunkSet, visit func(Record), choose func(*chunk) (part stretch, spansEnd fillLevel)) {
	var list recordList
	var j joiner
	for i := range b.chunks {
		if only != nil && !only.has(uint32(i)) {
			continue
		}
		c := &b.chunks[i]
		c.mu.Lock()
		part, spansEnd := choose(c)
		if part.until == 0 {
			c.mu.Unlock()
			continue
		}
		acks := c.block.acks()
		list.data = append(list.data[:0], c.body[part.from:part.until]...)
		list.start = Position{Sequence: c.sequence, Offset: part.from, home: c.index}
		list.acks = ackBitmaps{append(list.acks.bits[:0], acks.bits...), acks.size}
		c.mu.Unlock()

		list.each(func(r Record) {
			if r.Class.isSpan() && int(r.Offset) >= spansEnd.bytes() {
				return
			}
			joined, whole := j.add(r)
			if whole {
				visit(joined)
			}
		})
	}
}
