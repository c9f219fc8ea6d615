package ring

import (
	"runtime"
	"slices"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// rotate replaces the P's chunk for a class by an empty one, unless it has room for a
// payload of n bytes after all. It reports false if no chunk can be had.
func (b *Buffer) rotate(class Class, n int) bool {
	// Claiming may wait, which a pinned goroutine must not.
	t, current := b.tiers[class.tier()], b.current[class.tier()]
	empty := b.claimChunk(t)
	if empty == nil {
		return false
	}

	// Meanwhile this goroutine may have moved to another P, or another goroutine
	// may have rotated this P's chunk.
	var full *chunk
	p := proc.Pin()
	needed := p < len(current) && !b.Cursor(p, class).Fits(n)
	if needed {
		full = current[p]
		current[p] = empty
	}
	proc.Unpin(p)

	if !needed {
		b.putBack(empty, t)
	}
	b.sealChunk(full)
	return true
}

// sealChunk queues a full chunk, if it is not nil. In any case it wakes waiting
// writers, since its caller may have queued an empty chunk.
func (b *Buffer) sealChunk(c *chunk) {
	if c != nil {
		if b.status.mapped != nil { // On the heap, only a snapshot needs the checksum.
			c.block.seal()
		}
		c.sealedAt.Store(clock.Now().Unix())
		b.enqueue(c)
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

// claimChunk returns an empty chunk for the caller alone: the oldest that the tier may
// have and no reader is copying. It returns nil if it finds none. In a blocking
// buffer it waits instead, until the buffer is closed.
func (b *Buffer) claimChunk(t *tier) *chunk {
	var passedOver []*chunk
	defer func() {
		for _, c := range slices.Backward(passedOver) {
			b.putBack(c, t)
		}
	}()
	for retries := 0; ; retries++ {
		wakeup := *b.writerWakeup.Load()
		c := b.dequeue(t)
		if recalled := b.recallInPlaceOf(c, t); recalled != nil {
			return recalled
		}
		switch {
		case c != nil:
			if b.lockForReuse(c) {
				b.reuse(c, t)
				c.mu.Unlock()
				return c
			}
			passedOver = append(passedOver, c)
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

// lockForReuse locks c.mu, or reports false if a reader holds it. In a blocking
// buffer it waits for the readers and for the lock, and always succeeds.
func (b *Buffer) lockForReuse(c *chunk) bool {
	if !b.blocking {
		return c.mu.TryLock()
	}
	b.awaitDrained(c)
	c.mu.Lock()
	return true
}

// reuse counts a chunk's records as recycled, and empties it for a tier. The caller
// holds c.mu.
func (b *Buffer) reuse(c *chunk, t *tier) {
	if level := c.committed(); level != 0 {
		for _, r := range c.tier.readers {
			r.overwritten.Add(c.undrained(r))
		}
		c.earlierUses = c.earlierUses.Plus(level.counts())
		// A mapped file must count the records before it loses them.
		b.changeStatus(func(s *Status) {
			s.Horizon = max(s.Horizon, c.sealedAt.Load())
			s.Recycled = s.Recycled.Plus(level.counts())
			for i := range b.tracked {
				d := &s.Deliveries[i]
				d.Recycled = d.Recycled.Plus(c.progress[i].acknowledged.counts())
			}
		})
	}
	c.sealedAt.Store(0)
	c.empty(b.lastSequence.Add(1), t)
}

// awaitDrained waits until all of a sealed chunk is drained, or the buffer is closed.
func (b *Buffer) awaitDrained(c *chunk) {
	for {
		wakeup := *b.writerWakeup.Load()
		c.mu.Lock()
		drained := c.isDrained()
		c.mu.Unlock()
		if drained {
			return
		}
		c.tier.wakeReaders()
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
