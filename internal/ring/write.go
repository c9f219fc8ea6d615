package ring

import (
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/proc"
)

// A tally packs a chunk's bytes (32 bits), markers and spans (16 each), so that
// one store publishes a record and counts it.
type tally uint64

var classTally = [4]tally{Marker: 1 << 32, Span: 1 << 48}

func tallyOf(class Class, size int) tally { return classTally[class&3] + tally(size) }
func (t tally) bytes() int                { return int(uint32(t)) }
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

// A Reservation is room for one record. Its goroutine is pinned (see package
// proc) until it calls [Reservation.Commit].
type Reservation struct {
	chunk *chunk
	p     int
	start tally
}

// Reserve returns room for a payload of n bytes, at least MinPayload. It
// returns nil if the P's chunk has none: then use [Buffer.Write].
func (b *Buffer) Reserve(n int) ([]byte, Reservation) {
	p := proc.Pin()
	if p < len(b.current) {
		if c := b.current[p]; c != nil {
			t := c.committed()
			if start := t.bytes() + frameSize; n <= len(c.body)-start {
				return c.body[start : start+n], Reservation{c, p, t}
			}
		}
	}
	proc.Unpin(p)
	return nil, Reservation{}
}

// Commit publishes the n bytes that were reserved.
func (r Reservation) Commit(class Class, n int) {
	r.chunk.publish(r.start, tallyOf(class, frameSize+n), frameOf(class, n))
	proc.Unpin(r.p)
}

func (c *chunk) publish(start, added tally, frame uint32) {
	le.PutUint32(c.body[uint32(start):], frame)
	le.PutUint32(c.block[atUsed:], uint32(start+added))
	proc.Publish(&c.commit, uint64(start+added))
}

func (c *chunk) fits(n int) bool { return c != nil && c.committed().bytes()+frameSize+n <= len(c.body) }

// TryWrite appends a record if the P's chunk has room. It never waits.
func (b *Buffer) TryWrite(class Class, payload []byte) bool {
	room, r := b.Reserve(len(payload))
	if room == nil {
		return false
	}
	copy(room, payload)
	r.Commit(class, len(payload))
	return true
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
func (b *Buffer) Drop(class Class) { b.dropped.Add(tallyOf(class, 0).counts()) }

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
	if !b.shared.fits(len(payload)) {
		b.seal(b.shared)
		if b.shared = b.claim(); b.shared == nil {
			return false
		}
	}
	start := b.shared.committed()
	copy(b.shared.body[start.bytes()+frameSize:], payload)
	b.shared.publish(start, tallyOf(class, frameSize+len(payload)), frameOf(class, len(payload)))
	return true
}
