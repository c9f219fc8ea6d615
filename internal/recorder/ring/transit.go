package ring

// A Transit writes records that are in the ring only to be sent. They get chunks of their own, which are
// the first to be reused once all destinations have them. So any amount can pass through the ring, and
// leave it its history. Only one goroutine at a time may use a transit.
type Transit struct {
	buffer *Buffer
	// current is nil or the chunk that is being filled. sealed has the others, until they are reused.
	current *chunk
	sealed  []chunkUse
}

// A chunkUse is a chunk for as long as it has a sequence number.
type chunkUse struct {
	chunk    *chunk
	sequence uint64
}

// NewTransit returns a transit to the destinations of a buffer, which must have some.
func NewTransit(b *Buffer) *Transit { return &Transit{buffer: b} }

// Write is [Buffer.Write] for a class that is owed. Call [Transit.Seal] after the last.
func (t *Transit) Write(class Class, payload []byte) {
	b := t.buffer
	if len(payload) > b.largestWhole {
		b.Write(class, payload)
		return
	}
	if !t.current.cursor().Fits(len(payload)) {
		t.Seal()
		t.current = b.claimChunk(b.tiers[0])
	}
	if t.current == nil {
		b.Drop(class)
		return
	}
	t.current.cursor().put(class, payload)
}

// Seal gives the ring back the chunk that is being filled.
func (t *Transit) Seal() {
	if t.current == nil {
		return
	}
	t.sealed = append(t.sealed, chunkUse{t.current, t.current.sequence})
	t.buffer.sealChunk(t.current)
	t.current = nil
}

// Reclaim empties the chunks that all destinations have acknowledged. It returns how many bytes of
// the others no destination has.
func (t *Transit) Reclaim() (unsent int) {
	left := t.sealed[:0]
	for _, use := range t.sealed {
		acknowledgers, isInUse := use.acknowledgers()
		if !isInUse || acknowledgers == len(t.buffer.tiers[0].readers) && t.buffer.reclaim(use) {
			continue
		}
		left = append(left, use)
		if acknowledgers == 0 {
			unsent += len(use.chunk.body)
		}
	}
	t.sealed = left
	return unsent
}

// acknowledgers counts the destinations that have acknowledged all records of the chunk.
func (u chunkUse) acknowledgers() (count int, isInUse bool) {
	c := u.chunk
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sequence != u.sequence {
		return 0, false
	}
	for _, r := range c.tier.readers {
		if c.isAcknowledgedBy(r) {
			count++
		}
	}
	return count, true
}

// reclaim empties a chunk of the sampled tier out of turn, and leaves the horizon as it is. It reports
// false if a writer has just taken the chunk.
func (b *Buffer) reclaim(use chunkUse) bool {
	t, c := b.tiers[0], use.chunk
	b.queuesMu.Lock()
	wasQueued := t.remove(c)
	b.queuesMu.Unlock()
	if !wasQueued {
		return false
	}
	c.mu.Lock()
	isSameUse := c.sequence == use.sequence
	if isSameUse {
		c.sealedAt.Store(0)
		b.reuse(c, t)
	}
	c.mu.Unlock()

	b.queuesMu.Lock()
	if isSameUse {
		t.pushOldest(c)
	} else { // It has been filled again since it was looked at.
		t.pushNewest(c)
	}
	b.queuesMu.Unlock()
	if b.blocking {
		b.wakeWriters()
	}
	return true
}
