package ring

import (
	"sync"
	"sync/atomic"
)

// A fillLevel says how much of a chunk lies before some point: the bytes in its
// low 32 bits, then the markers and the spans in 16 bits each. Being one word,
// it lets one store commit a record and count it. Levels of one chunk can be
// added and subtracted as numbers, since no part overflows.
type fillLevel uint64

const (
	oneMarker fillLevel = 1 << 32
	oneSpan   fillLevel = 1 << 48
)

// levelOfClass is what a record adds to the counts of a fill level. Its index is
// class&countingBits.
var levelOfClass = [countingBits + 1]fillLevel{Marker: oneMarker, Span: oneSpan}

// Counts returns what one record of the class counts as.
func (c Class) Counts() Counts { return levelOfClass[c&countingBits].counts() }

func (l fillLevel) bytes() int { return int(uint32(l)) }

func (l fillLevel) counts() Counts {
	return Counts{Spans: uint64(l / oneSpan), Markers: uint64(uint16(l / oneMarker))}
}

// A chunk is a block of the ring, with one writer at a time.
//
// The writer appends without mu. Committed records do not change until the chunk
// is reused, which takes mu. So whoever holds mu may copy them beside the writer.
type chunk struct {
	// commitLevel is the fillLevel after the last whole record.
	commitLevel atomic.Uint64
	// body is block.body(), kept for the speed of writing.
	body  []byte
	block block
	// buffer keeps a mapped file mapped while a chunk of it is in use.
	buffer *Buffer
	// index is the chunk's place in Buffer.chunks.
	index uint32

	// next passes with the chunk through a queue.
	next *chunk
	// sealedAt is a Unix time, or zero if the chunk is empty or still written to.
	sealedAt atomic.Int64
	// loan is nil unless the chunk is lent. openRegion.mu guards it.
	loan *loan

	// mu guards the block's acknowledgements, and the fields below.
	mu sync.Mutex
	// sequence numbers this use of the chunk among all uses of all chunks. It is
	// zero until the first use.
	sequence uint64
	// tier is that of this use.
	tier *tier
	// progress has an entry for each reader of the tier.
	progress []progress
	// earlierUses counts the records that the chunk held before this use.
	earlierUses Counts

	// The padding keeps the next chunk's commitLevel off this chunk's cache lines.
	_ [64]byte
}

func (c *chunk) committed() fillLevel { return fillLevel(c.commitLevel.Load()) }

// progress is how far one reader is with a chunk.
//
// Always spansDrained <= othersDrained <= the chunk's committed level.
type progress struct {
	// The reader has taken the records with spanBit up to spansDrained, and all
	// other records up to othersDrained. [Reader.Drain] says why the two differ.
	othersDrained, spansDrained fillLevel
	// acknowledged has only the counts of a fill level.
	acknowledged fillLevel
}

// undrained counts the records that a reader has not taken. The caller holds c.mu.
func (c *chunk) undrained(r *Reader) Counts {
	end, p := c.committed(), &c.progress[r.index]
	return Counts{
		Spans:   (end - p.spansDrained).counts().Spans,
		Markers: (end - p.othersDrained).counts().Markers,
	}
}

// isDrained reports whether each reader has taken all records. The caller holds c.mu.
func (c *chunk) isDrained() bool {
	for _, r := range c.tier.readers {
		if c.progress[r.index].spansDrained != c.committed() {
			return false
		}
	}
	return true
}

// isAwaited reports whether a reader has yet to take a record, or may be trying
// to deliver one. The caller holds c.mu.
func (c *chunk) isAwaited() bool {
	for _, r := range c.tier.readers {
		if r.busy.Load() && !c.isAcknowledgedBy(r) {
			return true
		}
	}
	return !c.isDrained()
}

// isAcknowledgedBy reports whether a reader has acknowledged all records. The caller holds c.mu.
func (c *chunk) isAcknowledgedBy(r *Reader) bool {
	return c.progress[r.index].acknowledged.counts() == c.committed().counts()
}

// mayBeAwaited is isAwaited for a chunk that nobody writes to, and whose lock the caller
// does not hold. It takes one that a reader has locked to be awaited.
func (c *chunk) mayBeAwaited() bool {
	if c.sealedAt.Load() == 0 {
		return false
	}
	if !c.mu.TryLock() {
		return true
	}
	defer c.mu.Unlock()
	return c.isAwaited()
}

// empty begins a new use of the chunk. The caller holds c.mu.
func (c *chunk) empty(sequence uint64, t *tier) {
	// One store clears both the used length and the checksum, so that a kill
	// cannot leave a block whose checksum is wrong.
	storeWhole64(c.block[atUsed:], 0)
	clear(c.block.acks().bits)
	c.sequence = sequence
	storeWhole64(c.block[atSequence:], sequence)
	c.tier = t
	clear(c.progress)
	c.commitLevel.Store(0)
}
