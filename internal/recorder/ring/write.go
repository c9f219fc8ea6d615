package ring

import "github.com/spanmark/spanmark/internal/recorder/proc"

// A Cursor is the end of a P's chunk. It is good for one record, while its
// goroutine stays pinned: call Fits, then Reserve, fill the payload, and Commit.
// The zero Cursor fits nothing.
//
// The methods must stay small enough to be inlined, since a call would be much
// of a marker's cost.
type Cursor struct {
	chunk *chunk
	level fillLevel
}

// Cursor returns the cursor of the P that [proc.Pin] returned, for a record of a class.
func (b *Buffer) Cursor(p int, class Class) Cursor {
	current := b.current[class.tier()]
	if p >= len(current) {
		return Cursor{}
	}
	return current[p].cursor()
}

// cursor returns the zero Cursor for a nil chunk.
func (c *chunk) cursor() Cursor {
	if c == nil {
		return Cursor{}
	}
	return Cursor{c, fillLevel(c.commitLevel.Load())}
}

// Fits reports whether there is room for a payload of n bytes. If not, unpin
// and use [Buffer.Write].
func (c Cursor) Fits(n int) bool {
	return c.chunk != nil && c.level.bytes()+frameSize+n <= len(c.chunk.body)
}

// Reserve returns the room for a payload that fits, of at least MinPayload bytes.
func (c Cursor) Reserve(class Class, n int) []byte {
	record := c.chunk.body[uint32(c.level):][:frameSize+n]
	le.PutUint32(record, frameOf(class, n))
	return record[frameSize:]
}

// Commit makes the reserved record visible: first in the block's header, for a
// reader of the file, and then to the readers in this process.
func (c Cursor) Commit(class Class, n int) {
	end := c.level + levelOfClass[class&countingBits] + fillLevel(frameSize+n)
	storeWhole(c.chunk.block[atUsed:], uint32(end))
	proc.Publish(&c.chunk.commitLevel, uint64(end))
}

// TryWrite appends a record if the P's chunk has room. It never waits.
func (b *Buffer) TryWrite(class Class, payload []byte) bool {
	p := proc.Pin()
	c := b.Cursor(p, class)
	fits := c.Fits(len(payload))
	if fits {
		copy(c.Reserve(class, len(payload)), payload)
		c.Commit(class, len(payload))
		c.prefetchPast(len(payload))
	}
	proc.Unpin(p)
	return fits
}

// prefetchPast readies the room for the records after one of n bytes. The room was last used a
// whole ring ago, and the unlock that follows a write waits until it is in the CPU's cache.
func (c Cursor) prefetchPast(n int) {
	const lead = 512
	body := c.chunk.body
	start := min(c.level.bytes()+lead, len(body))
	proc.Prefetch(body[start:min(start+frameSize+n, len(body))])
}

// Write appends a record of at least MinPayload bytes, or counts it as dropped
// and reports false.
func (b *Buffer) Write(class Class, payload []byte) bool {
	written := false
	switch {
	case len(payload) <= b.largestWhole:
		written = b.writeWhole(class, payload)
	case len(payload) <= b.largest:
		written = b.writeFragments(class, payload)
	}
	if !written {
		b.Drop(class)
	}
	return written
}

// WriteFrom is [Buffer.Write] for the record of a slot. It unlocks the slot while it waits for
// room, since that can be for a reader that visits the slot. If the caller clears the slot before
// it unlocks it, [Reader.DrainWithOpen] never finds the record open once it is in the ring.
func (b *Buffer) WriteFrom(s *Slot, class Class) {
	for len(s.Record) <= b.largestWhole && b.hasOwnChunk(class) {
		s.Unlock()
		hasRoom := b.rotate(class, len(s.Record))
		s.Lock()
		if b.TryWrite(class, s.Record) {
			return
		}
		if !hasRoom {
			b.Drop(class)
			return
		}
	}
	// Fragments, and a shared chunk, cannot be written without waiting in between.
	s.isLeaving = true
	s.Unlock()
	b.Write(class, s.Record)
	s.Lock()
	s.isLeaving = false
}

// hasOwnChunk reports false in a buffer that is too small for the number of the goroutine's P.
func (b *Buffer) hasOwnChunk(class Class) bool {
	p := proc.Pin()
	proc.Unpin(p)
	return p < len(b.current[class.tier()])
}

// Drop counts a record that its writer gave up.
func (b *Buffer) Drop(class Class) { b.dropped.Add(class.Counts()) }

// writeWhole writes a payload of at most b.largestWhole bytes. It reports false
// if no chunk can be had.
func (b *Buffer) writeWhole(class Class, payload []byte) bool {
	for {
		if b.TryWrite(class, payload) {
			return true
		}
		if !b.hasOwnChunk(class) {
			return b.writeShared(class, payload)
		}
		if !b.rotate(class, len(payload)) {
			return false
		}
	}
}

// writeShared is writeWhole for a P that has no chunk of its own, in a buffer
// that is too small for the number of Ps.
func (b *Buffer) writeShared(class Class, payload []byte) bool {
	t := b.tiers[class.tier()]
	t.sharedMu.Lock()
	defer t.sharedMu.Unlock()
	if !t.shared.cursor().Fits(len(payload)) {
		b.sealChunk(t.shared)
		t.shared = b.claimChunk(t)
		if t.shared == nil {
			return false
		}
	}
	t.shared.cursor().put(class, payload)
	return true
}

// put appends a payload that fits.
func (c Cursor) put(class Class, payload []byte) {
	copy(c.Reserve(class, len(payload)), payload)
	c.Commit(class, len(payload))
}
