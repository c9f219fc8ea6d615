package ring

import (
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// A tally packs a chunk's bytes (32 bits), markers and spans (16 each), so that
// one store publishes a record and counts it.
type tally uint64

var classTally = [4]tally{Marker: 1 << 32, Span: 1 << 48}

// counts returns what one record of the class counts as.
func (c Class) counts() Counts { return classTally[c&3].counts() }

func (t tally) bytes() int { return int(uint32(t)) }
func (t tally) counts() Counts {
	return Counts{Spans: uint64(t >> 48), Markers: uint64(uint16(t >> 32))}
}

// A chunk's records up to its commit do not change until it is reused, which
// takes mu. So whoever holds mu may copy them beside the writer.
type chunk struct {
	commit atomic.Uint64
	body   []byte
	block  block
	// buffer keeps a mapped file mapped while a chunk of it is in use.
	buffer *Buffer
	index  uint32

	mu       sync.Mutex
	sequence uint64 // zero until first used
	sealedAt int64
	// earlyRead and lateRead are how far the drain has read each kind of class.
	earlyRead, lateRead tally
	// earlier counts the records of the chunk's earlier uses.
	earlier Counts
	_       [64]byte
}

func (c *chunk) committed() tally { return tally(c.commit.Load()) }

// A Cursor is the end of a P's chunk. It is valid while its goroutine stays
// pinned. Its methods are small enough to be inlined, which is much of a
// marker's cost.
type Cursor struct {
	chunk *chunk
	at    tally
}

// Cursor returns the cursor of the P that [proc.Pin] returned.
func (b *Buffer) Cursor(p int) Cursor {
	if p >= len(b.current) {
		return Cursor{}
	}
	return b.current[p].cursor()
}

func (c *chunk) cursor() Cursor {
	if c == nil {
		return Cursor{}
	}
	return Cursor{c, tally(c.commit.Load())}
}

// Fits reports whether there is room for a payload of n bytes. If not, unpin
// and use [Buffer.Write].
func (c Cursor) Fits(n int) bool {
	return c.chunk != nil && c.at.bytes()+frameSize+n <= len(c.chunk.body)
}

// Reserve returns the room for a payload that fits, of at least MinPayload bytes.
func (c Cursor) Reserve(class Class, n int) []byte {
	record := c.chunk.body[uint32(c.at):][:frameSize+n]
	le.PutUint32(record, frameOf(class, n))
	return record[frameSize:]
}

// Commit publishes what was reserved.
func (c Cursor) Commit(class Class, n int) {
	end := c.at + classTally[class&3] + tally(frameSize+n)
	le.PutUint32(c.chunk.block[atUsed:], uint32(end))
	proc.Publish(&c.chunk.commit, uint64(end))
}

// TryWrite appends a record if the P's chunk has room. It never waits.
func (b *Buffer) TryWrite(class Class, payload []byte) bool {
	p := proc.Pin()
	c := b.Cursor(p)
	fits := c.Fits(len(payload))
	if fits {
		copy(c.Reserve(class, len(payload)), payload)
		c.Commit(class, len(payload))
	}
	proc.Unpin(p)
	return fits
}

// Write appends a record of at least MinPayload bytes, or counts it as dropped
// and reports false.
func (b *Buffer) Write(class Class, payload []byte) bool {
	switch {
	case len(payload) <= b.largestWhole && b.writeWhole(class, payload):
		return true
	case len(payload) > b.largestWhole && len(payload) <= b.largest && b.writeFragments(class, payload):
		return true
	}
	b.Drop(class)
	return false
}

// Drop counts a record that its writer gave up.
func (b *Buffer) Drop(class Class) { b.dropped.Add(class.counts()) }

func (b *Buffer) writeWhole(class Class, payload []byte) bool {
	for !b.TryWrite(class, payload) {
		p := proc.Pin()
		proc.Unpin(p)
		if p >= len(b.current) {
			return b.writeShared(class, payload)
		}
		if !b.rotate(len(payload)) {
			return false
		}
	}
	return true
}

// writeShared is for a P that has no chunk of its own, in a buffer that is too
// small for the number of Ps.
func (b *Buffer) writeShared(class Class, payload []byte) bool {
	b.sharing.Lock()
	defer b.sharing.Unlock()
	if !b.shared.cursor().Fits(len(payload)) {
		b.seal(b.shared)
		if b.shared = b.claim(); b.shared == nil {
			return false
		}
	}
	c := b.shared.cursor()
	copy(c.Reserve(class, len(payload)), payload)
	c.Commit(class, len(payload))
	return true
}
