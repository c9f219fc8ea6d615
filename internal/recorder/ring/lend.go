package ring

import "runtime"

// The ring of a mapped file lends chunks to the open region, which uses them as cells. It
// lends only chunks that no reader awaits, and it recalls a loan rather than overwrite one
// that a reader does await: a hidden span is recorded when it ends, and a lost one never.
//
// To the ring's readers in this process, a lent chunk is an empty one.

// lendChunk takes the oldest chunk that a tier can spare out of the ring, and empties it.
// It returns nil if there is none.
func (b *Buffer) lendChunk() *chunk {
	for _, t := range b.tiersByAge() {
		c := b.popSpareChunk(t)
		if c == nil {
			continue
		}
		c.mu.Lock() // A reader holds it only to copy it.
		isAwaited := c.isAwaited()
		if !isAwaited {
			b.reuse(c, t)
		}
		c.mu.Unlock()
		if !isAwaited {
			return c
		}
		b.takeBack(c)
		t.wakeReaders()
	}
	return nil
}

// tiersByAge returns each tier once, the one with the oldest queued chunk first.
func (b *Buffer) tiersByAge() []*tier {
	sampled, unsampled := b.tiers[0], b.tiers[1]
	if sampled == unsampled {
		return b.tiers[:1]
	}
	b.queuesMu.Lock()
	defer b.queuesMu.Unlock()
	haveChunks := sampled.oldest != nil && unsampled.oldest != nil
	if haveChunks && unsampled.oldest.sealedAt.Load() < sampled.oldest.sealedAt.Load() {
		return []*tier{unsampled, sampled}
	}
	return b.tiers[:]
}

// minQueued is the number of chunks that lending leaves in a tier's queue, however many
// the Ps are writing to.
const minQueued = 4

// popSpareChunk takes the oldest chunk out of a tier. It returns nil if the tier is down
// to its part of the eighth of all chunks that the ring keeps.
func (b *Buffer) popSpareChunk(t *tier) *chunk {
	kept := len(b.chunks) / 8
	if b.tiers[0] != b.tiers[1] {
		kept /= 2
	}
	b.queuesMu.Lock()
	defer b.queuesMu.Unlock()
	queued := 0
	for c := t.oldest; c != nil && queued <= minQueued; c = c.next {
		queued++
	}
	if t.size <= max(kept, minReserve) || queued <= minQueued {
		return nil
	}
	return t.popOldest()
}

// takeBack puts a chunk that has left its tier first in that tier's queue.
func (b *Buffer) takeBack(c *chunk) {
	b.queuesMu.Lock()
	c.tier.size++
	c.tier.pushOldest(c)
	b.queuesMu.Unlock()
	if b.blocking {
		b.wakeWriters()
	}
}

// repayLoans gives the ring the chunks that the open records can do without. The caller
// holds no lock.
func (b *Buffer) repayLoans() {
	for {
		c := b.open.endSpareLoan()
		if c == nil {
			return
		}
		b.takeBack(c)
	}
}

// recallInPlaceOf takes what dequeue returned. If that is nil or awaited, and a loan can be
// ended, it undoes the dequeue and returns the lent chunk, emptied for the tier. Otherwise
// it returns nil.
func (b *Buffer) recallInPlaceOf(oldest *chunk, t *tier) *chunk {
	if b.open.loans.count.Load() == 0 || oldest != nil && !oldest.mayBeAwaited() {
		return nil
	}
	c := b.recallLoan()
	if c == nil {
		return nil
	}
	b.queuesMu.Lock()
	t.size++
	b.queuesMu.Unlock()
	if oldest != nil {
		b.putBack(oldest, t)
	}
	if b.blocking {
		b.wakeWriters()
	}
	t.wakeReaders()

	c.mu.Lock()
	defer c.mu.Unlock()
	b.reuse(c, t)
	return c
}

// recallLoan returns a chunk that was lent. It returns nil if there is none, or if each has
// a slot that stays locked.
func (b *Buffer) recallLoan() *chunk {
	o := &b.open
	for retries := 0; retries < maxRetries && o.loans.count.Load() > 0; retries++ {
		o.mu.Lock()
		c := o.endLoan(true)
		o.mu.Unlock()
		if c != nil {
			return c
		}
		runtime.Gosched()
	}
	return nil
}
