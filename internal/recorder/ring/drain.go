package ring

import (
	"cmp"
	"slices"
)

// drain is the state of the one reader that takes each record once.
type drain struct {
	cuts   []cut
	copied []byte
	joiner joiner
}

// A cut is what one call of Drain takes from a chunk.
type cut struct {
	chunk       *chunk
	sequence    uint64
	settled     tally
	early, late piece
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
// notes where each chunk ends, and then copies them. It visits every note and
// marker that it copied, but spans only up to the noted ends. Thus whatever was
// written before a span is visited before it.
func (b *Buffer) Drain(visit func(Record)) {
	d := &b.drain
	d.cuts, d.copied = d.cuts[:0], d.copied[:0]
	for i := range b.chunks {
		c := &b.chunks[i]
		c.mu.Lock()
		d.cuts = append(d.cuts, cut{chunk: c, sequence: c.sequence, settled: c.committed()})
		c.mu.Unlock()
	}
	bySequence := func(a, b cut) int { return cmp.Compare(a.sequence, b.sequence) }
	slices.SortFunc(d.cuts, bySequence)
	for i := range d.cuts {
		d.copy(&d.cuts[i])
	}
	slices.SortFunc(d.cuts, bySequence)
	if b.blocking {
		b.wakeWriters()
	}

	lane := func(p piece, want Class) {
		p.each(func(r Record) {
			if r.Class&late != want {
				return
			}
			if r, whole := d.joiner.add(r); whole {
				visit(r)
			}
		})
	}
	for _, c := range d.cuts {
		lane(c.early, 0)
	}
	for _, c := range d.cuts {
		lane(c.late, late)
	}
	b.overwritten.Add(d.joiner.expire(false))
}

func (d *drain) copy(cut *cut) {
	c := cut.chunk
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sequence != cut.sequence {
		cut.sequence, cut.settled = c.sequence, 0
	}
	end, from, start := c.committed(), c.lateRead.bytes(), len(d.copied)
	d.copied = append(d.copied, c.body[from:end.bytes()]...)
	part := func(a, b tally) piece {
		return piece{data: d.copied[start:][a.bytes()-from : b.bytes()-from], start: Position{c.sequence, uint32(a.bytes()), c.index}}
	}
	cut.early, cut.late = part(c.earlyRead, end), part(c.lateRead, cut.settled)
	c.earlyRead, c.lateRead = end, cut.settled
}

// EndDrain counts the records that still lack a fragment as overwritten.
func (b *Buffer) EndDrain() { b.overwritten.Add(b.drain.joiner.expire(true)) }

// Revisit visits the records that Drain has visited and the ring still holds.
// A payload is valid until visit returns.
func (b *Buffer) Revisit(visit func(Record)) {
	b.eachRecord(func(c *chunk) (early, late tally) { return c.earlyRead, c.lateRead }, visit)
}

// Visit visits every record that the ring holds, beside the writers and the
// drain. A payload is valid until visit returns.
func (b *Buffer) Visit(visit func(Record)) {
	b.eachRecord(func(c *chunk) (early, late tally) { t := c.committed(); return t, t }, visit)
}

func (b *Buffer) eachRecord(ends func(*chunk) (early, late tally), visit func(Record)) {
	var p piece
	var j joiner
	for i := range b.chunks {
		c := &b.chunks[i]
		c.mu.Lock()
		earlyEnd, lateEnd := ends(c)
		p = piece{append(p.data[:0], c.body[:earlyEnd.bytes()]...), Position{c.sequence, 0, c.index}, append(p.acks[:0], c.block.acks()...)}
		c.mu.Unlock()
		p.each(func(r Record) {
			if r.Class&late != 0 && int(r.Offset) >= lateEnd.bytes() {
				return
			}
			if r, whole := j.add(r); whole {
				visit(r)
			}
		})
	}
}

// Acknowledge notes that the backend has these records, where the ring still
// holds them.
func (b *Buffer) Acknowledge(records []Position) {
	for len(records) > 0 {
		first := records[0]
		c := &b.chunks[first.chunk]
		c.mu.Lock()
		for acks := c.block.acks(); len(records) > 0 && records[0].Sequence == first.Sequence; records = records[1:] {
			if c.sequence == first.Sequence {
				acks.set(records[0].Offset)
			}
		}
		c.mu.Unlock()
	}
}
