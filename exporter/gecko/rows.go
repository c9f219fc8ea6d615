package gecko

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A block is the rectangle of a waterfall that a span and its descendants have to themselves.
type block struct {
	span   spantree.Span
	time   spantree.Interval
	height int // In rows.
	top    int // Its first row, counted from the row below its parent's.
}

// waterfallRows returns a row for each span. The spans are in the tree's order, and
// include their ancestors.
//
// The blocks of siblings do not overlap. So a span lies below its parent, with nothing
// between the two but the blocks of siblings that ran at the same time.
func waterfallRows(spans []spantree.Span) map[spantree.Span]int {
	blocks := make([]block, len(spans))
	children := map[spantree.Span][]*block{}
	var roots []*block
	for i, s := range spans {
		blocks[i] = block{span: s, time: s.Interval()}
		if parent, ok := s.Parent(); ok {
			children[parent] = append(children[parent], &blocks[i])
		} else {
			roots = append(roots, &blocks[i])
		}
	}
	for i := range slices.Backward(blocks) {
		b := &blocks[i]
		b.height = 1 + pack(children[b.span])
		for _, child := range children[b.span] {
			b.time.Start = min(b.time.Start, child.time.Start)
			b.time.End = max(b.time.End, child.time.End)
		}
	}
	pack(roots)

	rows := make(map[spantree.Span]int, len(spans))
	for _, b := range blocks {
		rows[b.span] = b.top
		if parent, ok := b.span.Parent(); ok {
			rows[b.span] += rows[parent] + 1
		}
	}
	return rows
}

// pack gives each block, in the order of their starts, the highest rows that have room
// for it. It returns how many rows the blocks take together.
func pack(siblings []*block) (height int) {
	slices.SortStableFunc(siblings, func(a, b *block) int { return cmp.Compare(a.time.Start, b.time.Start) })
	if len(siblings) == 1 {
		return siblings[0].height // So a deep chain takes linear time.
	}
	var busyUntil []int64 // By row.
	for _, b := range siblings {
		for row := 0; row < min(b.top+b.height, len(busyUntil)); row++ {
			if busyUntil[row] > b.time.Start {
				b.top = row + 1
			}
		}
		bottom := b.top + b.height
		if missing := bottom - len(busyUntil); missing > 0 {
			busyUntil = append(busyUntil, make([]int64, missing)...)
		}
		for row := b.top; row < bottom; row++ {
			busyUntil[row] = b.time.End
		}
	}
	return len(busyUntil)
}
