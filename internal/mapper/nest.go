package mapper

import (
	"cmp"
	"slices"
	"sort"

	"github.com/spanmark/spanmark/marker"
)

// outerFirst orders records so that each follows all that contain it.
func outerFirst(a, b *record) int {
	switch {
	case a.start != b.start:
		return cmp.Compare(a.start, b.start)
	case a.end != b.end:
		return cmp.Compare(b.end, a.end)
	case a.canContain() != b.canContain():
		return int(boolByte(b.canContain())) - int(boolByte(a.canContain()))
	case a.end == forever || a.phase == marker.Instant && b.phase == marker.Instant:
		return cmp.Compare(a.seq, b.seq)
	case a.phase != b.phase:
		return cmp.Compare(b.phase, a.phase)
	}
	// An interval is recorded when it ends, so the later of two equals is the outer.
	return cmp.Compare(b.seq, a.seq)
}

// nest sorts records and gives each as its parent the smallest interval that
// contains it, or nil. Of two of one size, the one that starts later wins.
func (s *staircase) nest(records []*record) {
	slices.SortFunc(records, outerFirst)
	for _, r := range records {
		s.expire(r.start)
		block, i := s.after(r.end)
		r.parent = nil
		if i > 0 && !r.is(root) {
			r.parent = s.blocks[block][i-1]
		}
		if r.canContain() {
			s.insert(block, i, r)
		}
	}
	s.expire(forever)
	for _, block := range s.blocks {
		clear(block)
	}
	s.blocks = s.blocks[:0]
}

// A staircase holds the intervals that may yet be a parent, during a sweep in
// order of start. Both their ends and their lengths fall from first to last:
// an interval that ends no later than a shorter one is of no more use. So the
// smallest that reaches a time is the last that does.
//
// Where intervals nest it is a stack. Where they overlap it changes in the
// middle, so it is kept in blocks, none of them empty.
type staircase struct {
	blocks [][]*record
	spare  []*record
}

const maxBlock = 512

// expire removes the intervals that end before t.
func (s *staircase) expire(t int64) {
	for n := len(s.blocks); n > 0; n = len(s.blocks) {
		last := len(s.blocks[n-1]) - 1
		if s.blocks[n-1][last].end >= t {
			return
		}
		s.remove(n-1, last, last+1)
	}
}

// after returns the place after the last interval that reaches t. The index is
// zero only if there is none.
func (s *staircase) after(t int64) (block, i int) {
	n := len(s.blocks)
	if n == 0 {
		return 0, 0
	}
	if top := s.blocks[n-1]; top[len(top)-1].end >= t {
		return n - 1, len(top)
	}
	block = max(sort.Search(n, func(b int) bool { return s.blocks[b][0].end < t })-1, 0)
	return block, sort.Search(len(s.blocks[block]), func(i int) bool { return s.blocks[block][i].end < t })
}

// insert puts r at a place that after returned, and removes the intervals
// after it that are no shorter.
func (s *staircase) insert(block, i int, r *record) {
	if len(s.blocks) == 0 {
		s.blocks, s.spare = append(s.blocks, s.spare), nil
	}
	s.blocks[block] = slices.Insert(s.blocks[block], i, r)
	for b, from := block, i+1; b < len(s.blocks); from = 0 {
		steps, to := s.blocks[b], from
		for to < len(steps) && steps[to].length() >= r.length() {
			to++
		}
		s.remove(b, from, to)
		if to < len(steps) {
			break
		}
		b = block + 1
	}
	if full := s.blocks[block]; len(full) > maxBlock {
		s.blocks = slices.Insert(s.blocks, block+1, slices.Clone(full[maxBlock/2:]))
		s.remove(block, maxBlock/2, len(full))
	}
}

func (s *staircase) remove(block, from, to int) {
	if s.blocks[block] = slices.Delete(s.blocks[block], from, to); len(s.blocks[block]) == 0 {
		s.spare = s.blocks[block]
		s.blocks = slices.Delete(s.blocks, block, block+1)
	}
}
