package mapper

// recent is a map that keeps at least the last limit entries put, and at most
// twice as many. A limit of zero keeps all.
type recent[K comparable, V any] struct {
	limit      int
	young, old map[K]V
}

func (r *recent[K, V]) get(k K) (V, bool) {
	v, ok := r.young[k]
	if !ok {
		v, ok = r.old[k]
	}
	return v, ok
}

func (r *recent[K, V]) put(k K, v V) {
	if r.limit > 0 && len(r.young) >= r.limit {
		clear(r.old)
		r.young, r.old = r.old, r.young
	}
	if r.young == nil {
		r.young = map[K]V{}
	}
	r.young[k] = v
}

// recentDigests is a set that forgets as recent does. Every marker span is
// looked up in it, so it costs one cache miss where two maps cost several: the
// young and the old are the two columns of one table.
//
// A column is probed linearly, and is at most half full. Zero is an empty slot.
type recentDigests struct {
	limit int
	rows  [][2]digest
	// young is the column that is added to, and count is how many it has.
	young, count int
	// fetched keeps the loads of prefetch from being optimized away.
	fetched digest
}

func (r *recentDigests) slot(d digest, column int) *digest {
	mask := digest(len(r.rows) - 1)
	i := d & mask
	for r.rows[i][column] != 0 && r.rows[i][column] != d {
		i = (i + 1) & mask
	}
	return &r.rows[i][column]
}

// prefetch has no branch on what it loads, so the misses of many calls overlap.
func (r *recentDigests) prefetch(d digest) {
	if len(r.rows) > 0 {
		r.fetched ^= r.rows[d&digest(len(r.rows)-1)][0]
	}
}

func (r *recentDigests) has(d digest) bool {
	return len(r.rows) > 0 && (*r.slot(d, 0) != 0 || *r.slot(d, 1) != 0)
}

// add reports whether d is new.
func (r *recentDigests) add(d digest) bool {
	if r.has(d) {
		return false
	}
	if r.limit > 0 && r.count >= r.limit {
		r.young, r.count = 1-r.young, 0
		for i := range r.rows {
			r.rows[i][r.young] = 0
		}
	}
	if r.count++; 2*r.count > len(r.rows) {
		// It is full-grown by the time that there is an old column.
		rows := r.rows
		r.rows = make([][2]digest, max(2*len(rows), 64))
		for _, row := range rows {
			*r.slot(row[r.young], r.young) = row[r.young]
		}
	}
	*r.slot(d, r.young) = d
	return true
}
