package goruntime

import (
	"cmp"
	"slices"
)

// A shortlist keeps the weightiest placements, and counts the rest.
type shortlist struct {
	limit      int
	placements []placement
	omitted    omission
}

// An omission counts the placements that were left out, and has the greatest weight among them.
type omission struct{ count, longest int64 }

func (o *omission) add(placements []placement) {
	for _, at := range placements {
		o.count++
		o.longest = max(o.longest, at.weight)
	}
}

func (l *shortlist) add(at placement) {
	l.placements = append(l.placements, at)
	if len(l.placements)/2 > l.limit {
		l.trim()
	}
}

// trim leaves as many as the limit, in order: those of kept traces first, and then the weightiest.
func (l *shortlist) trim() {
	slices.SortFunc(l.placements, func(a, b placement) int {
		switch {
		case a.isOfKept == b.isOfKept:
			return cmp.Compare(b.weight, a.weight)
		case a.isOfKept:
			return -1
		}
		return 1
	})
	left := min(l.limit, len(l.placements))
	l.omitted.add(l.placements[left:])
	l.placements = l.placements[:left]
}
