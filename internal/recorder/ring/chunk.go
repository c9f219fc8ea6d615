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

// counts returns what one record of the class counts as.
func (c Class) counts() Counts { return levelOfClass[c&countingBits].counts() }

func (l fillLevel) bytes() int { return int(uint32(l)) }

func (l fillLevel) counts() Counts {
	return Counts{Spans: uint64(l / oneSpan), Markers: uint64(uint16(l / oneMarker))}
}

// A chunk is a block of the ring, with one writer at a time.
//
// The writer appends without mu. Committed records do not change until the chunk
// is reused, which takes mu. So whoever holds mu may copy them beside the writer.
//
// Always spansDrained <= othersDrained <= committed().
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

	// mu guards the block's acknowledgements, and the fields below but sealedAt.
	mu sync.Mutex
	// sequence numbers this use of the chunk among all uses of all chunks. It is
	// zero until the first use.
	sequence uint64
	// sealedAt is a Unix time. It passes with the chunk through the sealed queue.
	sealedAt int64
	// The drain has taken the records with spanBit up to spansDrained, and all
	// other records up to othersDrained. [Buffer.Drain] says why the two differ.
	othersDrained, spansDrained fillLevel
	// earlierUses counts the records that the chunk held before this use.
	earlierUses Counts

	// The padding keeps the next chunk's commitLevel off this chunk's cache lines.
	_ [64]byte
}

func (c *chunk) committed() fillLevel { return fillLevel(c.commitLevel.Load()) }

// undrained counts the records that the drain has not taken. The caller holds c.mu.
func (c *chunk) undrained() Counts {
	end := c.committed()
	return Counts{
		Spans:   (end - c.spansDrained).counts().Spans,
		Markers: (end - c.othersDrained).counts().Markers,
	}
}

// empty begins a new use of the chunk. The caller holds c.mu.
func (c *chunk) empty(sequence uint64) {
	// One store clears both the used length and the checksum, so that a kill
	// cannot leave a block whose checksum is wrong.
	le.PutUint64(c.block[atUsed:], 0)
	clear(c.block.acks())
	c.sequence = sequence
	le.PutUint64(c.block[atSequence:], sequence)
	c.othersDrained = 0
	c.spansDrained = 0
	c.commitLevel.Store(0)
}
