package ring

import "slices"

// An Index finds again the records that a reader has drained, by keys that its user gives
// them. It knows only which chunks have which keys, so a search reads few chunks, and a
// search for keys that are not there reads none. It is for the goroutine that drains.
type Index struct {
	reader *Reader
	// chunks is indexed as Buffer.chunks is.
	chunks []chunkKeys
}

// chunkKeys are the keys of one use of a chunk.
type chunkKeys struct {
	sequence uint64
	// whole has those of the records that lie in the chunk. fragmented has those of the
	// records that only end in it.
	whole, fragmented []uint32
}

// NewIndex returns an empty index of a reader's records.
func NewIndex(r *Reader) *Index {
	return &Index{reader: r, chunks: make([]chunkKeys, len(r.buffer.chunks))}
}

// Add gives a key to a record that [Reader.Drain] visits.
func (x *Index) Add(r Record, key uint32) {
	c := &x.chunks[r.home]
	if r.Sequence < c.sequence {
		return // The chunk was reused while the record waited for a fragment.
	}
	if r.Sequence > c.sequence {
		*c = chunkKeys{sequence: r.Sequence, whole: c.whole[:0]}
	}
	if len(r.Payload) > x.reader.buffer.largestWhole {
		c.fragmented = append(c.fragmented, key)
	} else if n := len(c.whole); n == 0 || c.whole[n-1] != key {
		c.whole = append(c.whole, key)
	}
}

// Revisit visits the drained records that the ring still holds and that have one of the keys,
// among others. A payload is valid until visit returns.
func (x *Index) Revisit(keys []uint32, visit func(Record)) {
	wanted := newKeySet(keys)
	// The fragments of a record can be in any chunks.
	needsAll := slices.ContainsFunc(x.chunks, func(c chunkKeys) bool { return wanted.hasAny(c.fragmented) })
	r := x.reader
	r.buffer.visitHeld(visit, func(c *chunk) progress {
		known := &x.chunks[c.index]
		isWanted := needsAll || known.sequence == c.sequence && wanted.hasAny(known.whole)
		if !isWanted || c.tier != r.tier {
			return progress{}
		}
		return c.progress[r.index]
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

func (s *keySet) hasAny(keys []uint32) bool {
	for _, key := range keys {
		if s.bitmap[uint16(key)/64]&(1<<(key%64)) == 0 {
			continue
		}
		if _, found := slices.BinarySearch(s.sorted, key); found {
			return true
		}
	}
	return false
}
