package ring

import (
	"runtime"

	"github.com/spanmark/spanmark/internal/recorder/clock"
	"github.com/spanmark/spanmark/internal/recorder/proc"
)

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
	if p < len(b.current) && !b.Cursor(p).Fits(n) {
		full, b.current[p], fresh = b.current[p], fresh, nil
	}
	proc.Unpin(p)
	if fresh != nil {
		b.spare <- fresh
	}
	b.seal(full)
	return true
}

// seal queues a chunk, if it is not nil, and has waiting writers look again.
func (b *Buffer) seal(c *chunk) {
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
