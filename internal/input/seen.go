package input

// An identity holds the span id whole, so only spans that share one can be
// mistaken for each other, and those only if their digests collide.
type identity struct {
	id, digest uint64
}

// A seenSet is a hash table with linear probing. With a Go map, which hashes the
// digest again, reading OTLP takes a tenth longer.
type seenSet struct {
	// slots is at most 3/4 full, and its length is a power of two. The zero
	// identity marks a free slot.
	slots []identity
	used  int
}

// add reports whether the span is new.
func (s *seenSet) add(span identity) bool {
	if 4*(s.used+1) > 3*len(s.slots) {
		s.grow()
	}
	span.digest |= 1
	slot := s.find(span)
	if *slot == span {
		return false
	}
	*slot = span
	s.used++
	return true
}

func (s *seenSet) has(span identity) bool {
	span.digest |= 1
	return s.used > 0 && *s.find(span) == span
}

// find returns the slot that holds span, or else the one that should.
func (s *seenSet) find(span identity) *identity {
	mask := uint64(len(s.slots) - 1)
	for i := span.digest >> 1; ; i++ {
		if slot := &s.slots[i&mask]; *slot == span || slot.digest == 0 {
			return slot
		}
	}
}

func (s *seenSet) grow() {
	old := s.slots
	s.slots = make([]identity, max(2*len(old), 1024))
	for _, span := range old {
		if span.digest != 0 {
			*s.find(span) = span
		}
	}
}
