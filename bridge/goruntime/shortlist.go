package goruntime

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/marker"
)

// A shortlist keeps the weightiest placements, and counts the rest.
type shortlist struct {
	limit      int
	placements []placement
	omitted    omission
}

// An omission counts the placements that were left out, and has the greatest weight among them.
type omission struct{ count, longest int64 }

func (o omission) plus(other omission) omission {
	return omission{o.count + other.count, max(o.longest, other.longest)}
}

func (l *shortlist) add(at placement) {
	l.placements = append(l.placements, at)
	if len(l.placements)/2 > l.limit {
		l.trim(l.limit)
	}
}

// trim leaves some placements, in order: those of kept traces first, and then the weightiest.
func (l *shortlist) trim(left int) {
	slices.SortFunc(l.placements, func(a, b placement) int {
		switch {
		case a.isOfKept == b.isOfKept:
			return cmp.Compare(b.weight, a.weight)
		case a.isOfKept:
			return -1
		}
		return 1
	})
	left = min(left, len(l.placements))
	for _, at := range l.placements[left:] {
		l.omitted = l.omitted.plus(omission{1, at.weight})
	}
	l.placements = l.placements[:left]
}

// fit returns the placements whose records take about so many bytes, and up to
// maxLater of the others. It counts the rest as left out.
func (l *shortlist) fit(room, maxLater int) (now, later []placement) {
	l.trim(l.limit)
	fitting := countFitting(l.placements, room)
	l.trim(fitting + maxLater)
	return l.placements[:fitting], l.placements[fitting:]
}

// countFitting returns how many of the first placements fit in some bytes.
func countFitting(placements []placement, room int) int {
	for i, at := range placements {
		room -= sizeOf(at.marker)
		if room < 0 {
			return i
		}
	}
	return len(placements)
}

func sizeOfAll(placements []placement) (size int) {
	for _, at := range placements {
		size += sizeOf(at.marker)
	}
	return size
}

// sizeOf estimates the size of a marker's record.
func sizeOf(m *marker.Marker) int {
	const besidesTexts = 200
	size := besidesTexts + len(m.Stack)
	for _, kv := range m.Fields {
		size += len(kv.Value.AsString())
	}
	return size
}
