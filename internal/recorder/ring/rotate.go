package ring

import (
	"runtime"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// rotate replaces the P's chunk by an empty one, unless it has room for a
// payload of n bytes after all. It reports false if no chunk can be had.
func (b *Buffer) rotate(n int) bool {
	// Claiming may wait, which a pinned goroutine must not.
	empty := b.claimChunk()
	if empty == nil {
		return false
	}

	// Meanwhile this goroutine may have moved to another P, or another goroutine
	// may have rotated this P's chunk.
	var full *chunk
	p := proc.Pin()
	needed := p < len(b.current) && !b.Cursor(p).Fits(n)
	if needed {
		full = b.current[p]
		b.current[p] = empty
	}
	proc.Unpin(p)

	if !needed {
		b.spare <- empty
	}
	b.sealChunk(full)
	return true
}

// sealChunk puts a chunk into the sealed queue, if it is not nil. In any case it
// wakes waiting writers, since its caller may have queued a spare chunk.
func (b *Buffer) sealChunk(c *chunk) {
	if c != nil {
		if b.status != nil { // On the heap, only a snapshot needs the checksum.
			c.block.seal()
		}
		c.sealedAt = clock.Now().Unix()
		b.sealed <- c
	}
	if b.blocking {
		b.wakeWriters()
	}
}

// A writer that gets no chunk tries again: at first at once, and then after it
// has yielded, since whoever has the chunks may be waiting for a P.
const (
	retriesAtOnce = 4
	maxRetries    = 8
)

// claimChunk returns an empty chunk for the caller alone: a spare one, or else
// the one sealed longest ago that no reader is copying. It returns nil if it
// finds none. In a blocking buffer it waits instead, until the buffer is closed.
func (b *Buffer) claimChunk() *chunk {
	for retries := 0; ; retries++ {
		wakeup := *b.writerWakeup.Load()
		c := b.dequeue()
		switch {
		case c != nil:
			if b.lockForReuse(c) {
				b.reuse(c)
				c.mu.Unlock()
				return c
			}
			b.requeue(c)
		case b.blocking:
			if b.awaitWakeup(wakeup) {
				continue
			}
		}
		if retries >= maxRetries {
			return nil
		}
		if retries >= retriesAtOnce {
			runtime.Gosched()
		}
	}
}

// dequeue returns a spare chunk, or else the oldest sealed one, or else nil.
func (b *Buffer) dequeue() *chunk {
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

// requeue puts a chunk at the end of the queue that it came from.
func (b *Buffer) requeue(c *chunk) {
	if c.committed() == 0 {
		b.spare <- c
	} else {
		b.sealed <- c
	}
}

// lockForReuse locks c.mu, or reports false if a reader holds it. In a blocking
// buffer it waits for the drain and for the lock, and always succeeds.
func (b *Buffer) lockForReuse(c *chunk) bool {
	if !b.blocking {
		return c.mu.TryLock()
	}
	b.awaitDrained(c)
	c.mu.Lock()
	return true
}

// reuse counts a chunk's undrained records as overwritten, and empties it. The
// caller holds c.mu.
func (b *Buffer) reuse(c *chunk) {
	if level := c.committed(); level != 0 {
		b.overwritten.Add(c.undrained())
		c.earlierUses = c.earlierUses.Plus(level.counts())
		b.advanceHorizon(c.sealedAt)
		b.Publish() // A mapped file must count the records before it loses them.
	}
	c.empty(b.lastSequence.Add(1))
	if b.chunksPerDue != 0 && c.sequence%b.chunksPerDue == 0 {
		b.WakeDrain()
	}
}

// advanceHorizon moves the horizon to a Unix time, unless it is later already.
func (b *Buffer) advanceHorizon(to int64) {
	for {
		horizon := b.horizon.Load()
		if horizon >= to {
			return
		}
		if b.horizon.CompareAndSwap(horizon, to) {
			return
		}
	}
}

// awaitDrained waits until all of a sealed chunk is drained, or the buffer is closed.
func (b *Buffer) awaitDrained(c *chunk) {
	for {
		wakeup := *b.writerWakeup.Load()
		c.mu.Lock()
		drained := c.spansDrained == c.committed()
		c.mu.Unlock()
		if drained {
			return
		}
		b.WakeDrain()
		if !b.awaitWakeup(wakeup) {
			return
		}
	}
}

// awaitWakeup waits on a channel that was loaded from b.writerWakeup. It reports
// false if the buffer is closed instead.
func (b *Buffer) awaitWakeup(wakeup <-chan struct{}) bool {
	select {
	case <-wakeup:
		return true
	case <-b.closed:
		return false
	}
}

// wakeWriters closes the channel that writers wait on, and puts a new one in its place.
func (b *Buffer) wakeWriters() {
	close(*b.writerWakeup.Swap(new(make(chan struct{}))))
}
