package ring

import "sync"

// A tier is the chunks that hold one sort of record, and the readers of those. A
// buffer in flight mode has a tier for sampled records and one for unsampled records.
// Any other buffer has one for all.
//
// Chunks move between two tiers as they are reused: the older of the tiers' oldest is
// taken, so both reach equally far back. But a sampled chunk that is awaited is taken
// only for sampled records, and only when the unsampled tier is down to its reserve.
type tier struct {
	readers []*Reader

	// shared is the one chunk of all Ps that have no place in Buffer.current.
	sharedMu sync.Mutex
	shared   *chunk

	// Buffer.queuesMu guards the rest.

	// oldest and newest are the ends of the queue of chunks that nobody writes to.
	// Empty chunks come first, and then full ones in the order in which they were sealed.
	oldest, newest *chunk
	// size counts the tier's chunks, in the queue or not, but for those that are lent.
	size int
	// begun counts the chunks that were taken for the tier's records.
	begun int
}

func (b *Buffer) newTier(chunks []chunk, readers int) *tier {
	t := &tier{size: len(chunks)}
	for i := range chunks {
		chunks[i].tier = t
		t.pushNewest(&chunks[i])
	}
	for i := range readers {
		t.readers = append(t.readers, &Reader{buffer: b, tier: t, index: i, due: make(chan struct{}, 1)})
	}
	return t
}

func (b *Buffer) makeOneTier(destinations int) {
	t, current := b.newTier(b.chunks, destinations), make([]*chunk, len(b.chunks)/2)
	b.tiers = [2]*tier{t, t}
	b.current = [2][]*chunk{current, current}
}

// minReserve leaves a tier of the smallest buffer some chunks that circulate.
const minReserve = 8

func (b *Buffer) makeTwoTiers(destinations int) {
	b.reserve = max(len(b.chunks)/8, minReserve)
	b.tiers = [2]*tier{b.newTier(b.chunks[b.reserve:], destinations), b.newTier(b.chunks[:b.reserve], 1)}
	b.current = [2][]*chunk{make([]*chunk, b.reserve/2), make([]*chunk, b.reserve/2)}
}

func (t *tier) pushNewest(c *chunk) {
	c.next = nil
	if t.oldest == nil {
		t.oldest = c
	} else {
		t.newest.next = c
	}
	t.newest = c
}

func (t *tier) pushOldest(c *chunk) {
	if t.oldest == nil {
		t.newest = c
	}
	c.next = t.oldest
	t.oldest = c
}

// popOldest takes the oldest chunk out of the tier. There must be one.
func (t *tier) popOldest() *chunk {
	c := t.oldest
	t.oldest = c.next
	t.size--
	return c
}

// remove takes a chunk out of the queue, and reports whether it was there. It stays the tier's.
func (t *tier) remove(c *chunk) bool {
	var previous *chunk
	for link := &t.oldest; *link != nil; link = &previous.next {
		if *link != c {
			previous = *link
			continue
		}
		*link = c.next
		if t.newest == c {
			t.newest = previous
		}
		return true
	}
	return false
}

func (t *tier) wakeReaders() {
	for _, r := range t.readers {
		r.Wake()
	}
}

// dequeue returns the chunk that a tier's writer should reuse, or nil if there is none.
func (b *Buffer) dequeue(t *tier) *chunk {
	b.queuesMu.Lock()
	defer b.queuesMu.Unlock()
	from := b.donorFor(t)
	if from.oldest == nil {
		return nil
	}
	c := from.popOldest()
	t.size++
	t.begun++
	// A tier that has lent most of its chunks wraps sooner.
	if t.begun%min(b.chunksPerDue, max(t.size/2, 1)) == 0 {
		t.wakeReaders()
	}
	return c
}

// donorFor returns the tier whose oldest chunk t gets next. The caller holds b.queuesMu.
func (b *Buffer) donorFor(t *tier) *tier {
	sampled, unsampled := b.tiers[0], b.tiers[1]
	other := sampled
	if t == sampled {
		other = unsampled
	}
	switch {
	case other == t || other.oldest == nil || other.size <= b.reserve:
		return t
	// The reader of the unsampled tier writes sampled records, and must not wait for itself.
	case (other == sampled || b.blocking) && other.oldest.mayBeAwaited():
		return t
	case t.oldest == nil || other.oldest.sealedAt.Load() < t.oldest.sealedAt.Load():
		return other
	case t == sampled && t.oldest.mayBeAwaited():
		return other
	}
	return t
}

// enqueue puts a chunk that has just been sealed at the end of its tier's queue.
func (b *Buffer) enqueue(c *chunk) {
	b.queuesMu.Lock()
	defer b.queuesMu.Unlock()
	c.tier.pushNewest(c)
}

// putBack undoes dequeue, for a chunk that no writer of t has written to since.
func (b *Buffer) putBack(c *chunk, t *tier) {
	b.queuesMu.Lock()
	defer b.queuesMu.Unlock()
	t.size--
	c.tier.size++
	c.tier.pushOldest(c)
}
