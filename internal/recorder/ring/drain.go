package ring

import (
	"cmp"
	"slices"
)

// drainState belongs to the one goroutine that calls [Buffer.Drain].
type drainState struct {
	// copies and copied keep their memory from one call to the next.
	copies []chunkCopy
	copied []byte
	joiner joiner
}

// A chunkCopy is what one call of Drain takes from a chunk.
type chunkCopy struct {
	chunk    *chunk
	sequence uint64
	// spansEnd is where the chunk ended before the call copied any chunk.
	spansEnd fillLevel
	// The call visits the spans in forSpans, and the other records in forOthers.
	// Both are parts of drainState.copied, and they may overlap.
	forOthers, forSpans recordList
}

// Due signals when the ring is filling, or somebody waits for the drain.
func (b *Buffer) Due() <-chan struct{} { return b.due }

// WakeDrain signals [Buffer.Due].
func (b *Buffer) WakeDrain() {
	select {
	case b.due <- struct{}{}:
	default:
	}
}

// Drain visits each record that it has not visited before, from a copy, so that
// visit may take its time. Payloads are valid until the next call. Only one
// goroutine may drain.
//
// Everything that was written before the call is visited or counted as
// overwritten; a record that lost a fragment is counted by a later call.
//
// A goroutine that moves between Ps writes to several chunks, so Drain first
// looks where each chunk ends, and only then copies the chunks. It visits spans
// up to those ends, and before them every other record that it copied. Thus
// whatever was written before a span is visited before that span.
func (b *Buffer) Drain(visit func(Record)) {
	d := &b.drain
	d.copyUndrained(b.chunks)
	if b.blocking {
		b.wakeWriters()
	}
	for _, c := range d.copies {
		d.visitList(c.forOthers, false, visit)
	}
	for _, c := range d.copies {
		d.visitList(c.forSpans, true, visit)
	}
	b.overwritten.Add(d.joiner.expire())
}

// copyUndrained fills d.copies, in the order in which the chunks were begun.
func (d *drainState) copyUndrained(chunks []chunk) {
	d.copies = d.copies[:0]
	d.copied = d.copied[:0]
	for i := range chunks {
		c := &chunks[i]
		c.mu.Lock()
		d.copies = append(d.copies, chunkCopy{chunk: c, sequence: c.sequence, spansEnd: c.committed()})
		c.mu.Unlock()
	}
	oldestFirst := func(a, b chunkCopy) int { return cmp.Compare(a.sequence, b.sequence) }
	slices.SortFunc(d.copies, oldestFirst) // The oldest is the next to be overwritten.
	for i := range d.copies {
		d.copyChunk(&d.copies[i])
	}
	slices.SortFunc(d.copies, oldestFirst) // Some may have been reused meanwhile.
}

// copyChunk copies the undrained records of a chunk, and marks them as drained.
func (d *drainState) copyChunk(to *chunkCopy) {
	c := to.chunk
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sequence != to.sequence { // It was reused, so all its spans are too new.
		to.sequence = c.sequence
		to.spansEnd = 0
	}
	end := c.committed()
	first := c.spansDrained.bytes()
	start := len(d.copied)
	d.copied = append(d.copied, c.body[first:end.bytes()]...)
	copied := d.copied[start:]
	between := func(from, until fillLevel) recordList {
		return recordList{
			data:  copied[from.bytes()-first : until.bytes()-first],
			start: Position{c.sequence, uint32(from.bytes()), c.index},
		}
	}
	to.forOthers = between(c.othersDrained, end)
	to.forSpans = between(c.spansDrained, to.spansEnd)
	c.othersDrained = end
	c.spansDrained = to.spansEnd
}

// visitList visits either the spans of a list or its other records.
func (d *drainState) visitList(list recordList, spans bool, visit func(Record)) {
	list.each(func(r Record) {
		if r.Class.isSpan() != spans {
			return
		}
		joined, whole := d.joiner.add(r)
		if whole {
			visit(joined)
		}
	})
}

// EndDrain counts the records that still lack a fragment as overwritten.
func (b *Buffer) EndDrain() { b.overwritten.Add(b.drain.joiner.expireAll()) }

// Revisit visits the records that Drain has visited and the ring still holds.
// A payload is valid until visit returns.
func (b *Buffer) Revisit(visit func(Record)) { b.visitHeld(true, visit) }

// Visit visits every record that the ring holds, beside the writers and the
// drain. A payload is valid until visit returns.
func (b *Buffer) Visit(visit func(Record)) { b.visitHeld(false, visit) }

// visitHeld visits the ring's records from a copy of one chunk at a time, in no
// set order of chunks.
func (b *Buffer) visitHeld(onlyDrained bool, visit func(Record)) {
	var list recordList
	var j joiner
	for i := range b.chunks {
		c := &b.chunks[i]
		c.mu.Lock()
		othersEnd, spansEnd := c.othersDrained, c.spansDrained
		if !onlyDrained {
			othersEnd = c.committed()
			spansEnd = othersEnd
		}
		list.data = append(list.data[:0], c.body[:othersEnd.bytes()]...)
		list.start = Position{Sequence: c.sequence, chunkIndex: c.index}
		list.acks = append(list.acks[:0], c.block.acks()...)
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

// Acknowledge marks these records as ones that the backend has, where the ring
// still holds them.
func (b *Buffer) Acknowledge(records []Position) {
	for len(records) > 0 {
		// Neighbors in one chunk are marked under one lock.
		first := records[0]
		c := &b.chunks[first.chunkIndex]
		c.mu.Lock()
		acks := c.block.acks()
		for len(records) > 0 && records[0].Sequence == first.Sequence {
			if c.sequence == first.Sequence {
				acks.set(records[0].Offset)
			}
			records = records[1:]
		}
		c.mu.Unlock()
	}
}
