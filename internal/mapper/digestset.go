package mapper

// A digestSet forgets as a recent.Set does: it keeps at least the last limit digests
// added, and at most twice as many, or all if limit is zero.
//
// Every marker span is looked up in it. Where two maps cost several cache misses, this
// costs one, which prefetch can hide: the two generations are the two columns of one
// table. A column is probed linearly, and is at most half full. Zero is an empty slot.
//
// Plain maps take a twentieth of the Collector's time here, and an eighth if [index] has them too.
type digestSet struct {
	limit int
	// rows has a power of two of them.
	rows [][2]Digest
	// young is the column that is added to, and youngCount is how many digests it has.
	young, youngCount int
	// prefetched keeps the loads of prefetch from being optimized away.
	prefetched Digest
}

// slot returns the slot of a column that holds d, or else the one that should.
func (s *digestSet) slot(d Digest, column int) *Digest {
	mask := Digest(len(s.rows) - 1)
	i := d & mask
	for s.rows[i][column] != 0 && s.rows[i][column] != d {
		i = (i + 1) & mask
	}
	return &s.rows[i][column]
}

// prefetch has no branch on what it loads, so the cache misses of many calls overlap.
func (s *digestSet) prefetch(d Digest) {
	if len(s.rows) > 0 {
		s.prefetched ^= s.rows[d&Digest(len(s.rows)-1)][0]
	}
}

func (s *digestSet) has(d Digest) bool {
	return len(s.rows) > 0 && (*s.slot(d, 0) != 0 || *s.slot(d, 1) != 0)
}

// add reports whether d, which is not zero, is new.
func (s *digestSet) add(d Digest) bool {
	if s.has(d) {
		return false
	}
	if s.limit > 0 && s.youngCount >= s.limit {
		s.forgetOld()
	}
	s.youngCount++
	if 2*s.youngCount > len(s.rows) {
		s.grow()
	}
	*s.slot(d, s.young) = d
	return true
}

// forgetOld empties the old column, and makes it the young one.
func (s *digestSet) forgetOld() {
	s.young, s.youngCount = 1-s.young, 0
	for i := range s.rows {
		s.rows[i][s.young] = 0
	}
}

// grow copies only the young column: the table is full-grown before there is an old one.
func (s *digestSet) grow() {
	rows := s.rows
	s.rows = make([][2]Digest, max(2*len(rows), 64))
	for _, row := range rows {
		*s.slot(row[s.young], s.young) = row[s.young]
	}
}
