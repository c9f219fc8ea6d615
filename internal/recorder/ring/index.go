package ring

import "slices"

// An Index finds again the records that a reader has drained, by keys that its user gives
// them. It knows which stretches of which chunks have a key, so a search reads little, and a
// search for keys that are not there reads nothing. It is for the goroutine that drains.
type Index struct {
	reader *Reader
	// chunks is indexed as Buffer.chunks is.
	chunks []chunkKeys
	// buckets has a set of chunks for each bucket of keys, one after the other: those with such a key.
	buckets chunkSet
	// setSize is the length of one such set.
	setSize int
}

// A chunkSet has a bit for each chunk.
type chunkSet []uint64

func (s chunkSet) add(chunk uint32)      { s[chunk/64] |= 1 << (chunk % 64) }
func (s chunkSet) remove(chunk uint32)   { s[chunk/64] &^= 1 << (chunk % 64) }
func (s chunkSet) has(chunk uint32) bool { return s[chunk/64]&(1<<(chunk%64)) != 0 }

// bytesPerBucket is how much of a chunk's size allows one more bucket. It leaves a chunk out of
// nearly all buckets, for a sixty-fourth of the ring's memory.
const bytesPerBucket = 8

// bucketOf returns the chunks that may have a key.
func (x *Index) bucketOf(key uint32) chunkSet {
	bucket := int(key % uint32(len(x.buckets)/x.setSize))
	return x.buckets[bucket*x.setSize:][:x.setSize]
}

// chunkKeys are the keys of one use of a chunk.
type chunkKeys struct {
	sequence uint64
	// whole has those of the records that lie in the chunk. fragmented has those of the
	// records that only end in it.
	whole, fragmented []uint32
	// stretches has, for each key in whole, a stretch that includes its records.
	stretches []stretch
}

// A stretch is whole records of a chunk's body, from one offset up to another. The zero value is empty.
type stretch struct{ from, until uint32 }

// with returns the least stretch that includes both.
func (s stretch) with(other stretch) stretch {
	if s.until == 0 {
		return other
	}
	return stretch{min(s.from, other.from), max(s.until, other.until)}
}

// stretchOf returns the least stretch that includes the whole records with any of some keys.
func (c *chunkKeys) stretchOf(keys *keySet) (all stretch) {
	for i, key := range c.whole {
		if keys.has(key) {
			all = all.with(c.stretches[i])
		}
	}
	return all
}

// NewIndex returns an empty index of a reader's records.
func NewIndex(r *Reader) *Index {
	chunks := r.buffer.chunks
	x := &Index{reader: r, chunks: make([]chunkKeys, len(chunks)), setSize: (len(chunks) + 63) / 64}
	x.buckets = make(chunkSet, len(chunks[0].body)/bytesPerBucket*x.setSize)
	return x
}

// Add gives a key to a record that [Reader.Drain] visits.
func (x *Index) Add(r *Record, key uint32) {
	c := &x.chunks[r.home]
	if r.Sequence < c.sequence {
		return // The chunk was reused while the record waited for a fragment.
	}
	if r.Sequence > c.sequence {
		for _, old := range append(c.whole, c.fragmented...) {
			x.bucketOf(old).remove(r.home)
		}
		*c = chunkKeys{sequence: r.Sequence, whole: c.whole[:0], stretches: c.stretches[:0]}
	}
	if len(r.Payload) > x.reader.buffer.largestWhole {
		c.fragmented = append(c.fragmented, key)
		x.bucketOf(key).add(r.home)
		return
	}
	own := stretch{r.Offset, r.Offset + uint32(frameSize+len(r.Payload))}
	if last := len(c.whole) - 1; last >= 0 && c.whole[last] == key {
		c.stretches[last] = c.stretches[last].with(own)
		return
	}
	x.bucketOf(key).add(r.home)
	c.whole = append(c.whole, key)
	c.stretches = append(c.stretches, own)
}

// Revisit visits the drained records that the ring still holds and that have one of the keys,
// among others. A payload is valid until visit returns.
func (x *Index) Revisit(keys []uint32, visit func(Record)) {
	wanted, likely := newKeySet(keys), make(chunkSet, x.setSize)
	for _, key := range keys {
		for i, word := range x.bucketOf(key) {
			likely[i] |= word
		}
	}
	// The fragments of a record can be in any chunks.
	needsAll := false
	for i := range uint32(len(x.chunks)) {
		needsAll = needsAll || likely.has(i) && slices.ContainsFunc(x.chunks[i].fragmented, wanted.has)
	}
	if needsAll {
		likely = nil
	}
	r := x.reader
	r.buffer.visitHeld(likely, visit, func(c *chunk) (part stretch, spansEnd fillLevel) {
		known := &x.chunks[c.index]
		if c.tier != r.tier {
			return stretch{}, 0
		}
		drained := c.progress[r.index]
		switch {
		case needsAll:
			part.until = uint32(drained.othersDrained.bytes())
		case known.sequence == c.sequence:
			part = known.stretchOf(wanted)
		}
		return part, drained.spansDrained
	})
}

// A keySet answers for most keys that it lacks from a bitmap of their low 16 bits.
type keySet struct {
	bitmap [1 << 16 / 64]uint64
	sorted []uint32
}

func newKeySet(keys []uint32) *keySet {
	s := &keySet{sorted: slices.Sorted(slices.Values(keys))}
	for _, key := range keys {
		s.bitmap[uint16(key)/64] |= 1 << (key % 64)
	}
	return s
}

func (s *keySet) has(key uint32) bool {
	return s.bitmap[uint16(key)/64]&(1<<(key%64)) != 0 && s.search(key)
}

// search is apart from has so that has can be inlined.
func (s *keySet) search(key uint32) bool {
	_, found := slices.BinarySearch(s.sorted, key)
	return found
}
