package ring

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/clock"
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
	c := r.chunk
	putFrame(c.body[r.start.bytes():], class, n)
	end := r.start + tallyOf(class, frameSize+n)
	c.block.setUsed(end.bytes())
	proc.Publish(&c.commit, uint64(end))
	proc.Unpin(r.p)
}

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
		if !b.rotate(len(payload)) {
			return false
		}
	}
	return true
}

// rotate gives the P a chunk with room for n bytes.
func (b *Buffer) rotate(n int) bool {
	fresh := b.claim()
	if fresh == nil {
		return false
	}
	// Since it last looked, the goroutine may have moved to another P, or
	// another goroutine may have rotated.
	p := proc.Pin()
	var full *chunk
	if p < len(b.current) {
		if c := b.current[p]; c == nil || c.committed().bytes()+frameSize+n > len(c.body) {
			full, b.current[p], fresh = c, fresh, nil
		}
	}
	proc.Unpin(p)
	if fresh != nil {
		b.spare <- fresh
	}
	if full != nil {
		b.seal(full)
	}
	if b.blocking {
		b.wakeWriters()
	}
	return p < len(b.current)
}

func (b *Buffer) seal(c *chunk) {
	if b.status != nil { // On the heap, only a snapshot needs the checksum.
		c.block.seal()
	}
	c.sealedAt = clock.Now().Unix()
	b.sealed <- c
}

// claim returns an empty chunk: a spare one, or else the one sealed longest ago
// that no reader is copying.
func (b *Buffer) claim() *chunk {
	for tries := 0; ; tries++ {
		progress := *b.progress.Load()
		if c := b.take(); c != nil {
			if b.blocking {
				b.awaitDrain(c)
				c.mu.Lock()
			} else if !c.mu.TryLock() {
				b.requeue(c)
				c = nil
			}
			if c != nil {
				b.reuse(c)
				c.mu.Unlock()
				return c
			}
		} else if b.blocking && b.await(progress) {
			continue
		}
		if tries >= 8 {
			return nil
		}
		if tries >= 4 { // Whoever has the chunks may be waiting for a P.
			runtime.Gosched()
		}
	}
}

func (b *Buffer) take() *chunk {
	select {
	case c := <-b.spare:
		return c
	default:
	}
	select {
	case c := <-b.sealed:
		return c
	default:
		return nil
	}
}

func (b *Buffer) requeue(c *chunk) {
	if c.committed() == 0 {
		b.spare <- c
	} else {
		b.sealed <- c
	}
}

// reuse empties a chunk, and counts what the drain had not read. The caller holds c.mu.
func (b *Buffer) reuse(c *chunk) {
	if t := c.committed(); t != 0 {
		b.overwritten.Add(Counts{Spans: (t - c.lateRead).counts().Spans, Markers: (t - c.earlyRead).counts().Markers})
		c.earlier = c.earlier.Plus(t.counts())
		for h := b.horizon.Load(); h < c.sealedAt && !b.horizon.CompareAndSwap(h, c.sealedAt); {
			h = b.horizon.Load()
		}
		b.Publish()
	}
	le.PutUint64(c.block[atUsed:], 0) // One store makes it both empty and unsealed.
	clear(c.block.acks())
	c.sequence = b.sequence.Add(1)
	le.PutUint64(c.block[atSequence:], c.sequence)
	c.earlyRead, c.lateRead = 0, 0
	c.commit.Store(0)
	if b.duePeriod != 0 && c.sequence%b.duePeriod == 0 {
		b.WakeDrain()
	}
}

// awaitDrain waits until the drain has read all of a sealed chunk.
func (b *Buffer) awaitDrain(c *chunk) {
	for {
		progress := *b.progress.Load()
		c.mu.Lock()
		read := c.lateRead == c.committed()
		c.mu.Unlock()
		if read {
			return
		}
		b.WakeDrain()
		if !b.await(progress) {
			return
		}
	}
}

func (b *Buffer) await(progress <-chan struct{}) (open bool) {
	select {
	case <-progress:
		return true
	case <-b.closed:
		return false
	}
}

func (b *Buffer) wakeWriters() { close(*b.progress.Swap(new(make(chan struct{})))) }
