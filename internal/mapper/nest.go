package mapper

import (
	"cmp"
	"slices"
	"sort"

	"github.com/spanmark/spanmark/marker"
)

// outerFirst orders nodes so that each follows all that contain it.
func outerFirst(a, b *node) int {
	switch {
	case a.start != b.start:
		return cmp.Compare(a.start, b.start)
	case a.end != b.end:
		return cmp.Compare(b.end, a.end)
	case a.canContain() && !b.canContain():
		return -1
	case b.canContain() && !a.canContain():
		return 1
	case a.end == unknownEnd || a.phase == marker.Instant && b.phase == marker.Instant:
		return cmp.Compare(a.number, b.number)
	case a.phase != b.phase:
		return cmp.Compare(b.phase, a.phase)
	}
	// An interval is recorded when it ends, so the later of two equals is the outer.
	return cmp.Compare(b.number, a.number)
}

// nest sorts nodes, and gives each as its parent the smallest interval that
// contains it, or nil. Of two of one size, the one that starts later wins.
func (c *candidates) nest(nodes []*node) {
	slices.SortFunc(nodes, outerFirst)
	for _, n := range nodes {
		c.removeEndedBefore(n.start)
		block, i := c.afterLastReaching(n.end)
		n.parent = nil
		if i > 0 && n.role != roleTraceRoot {
			n.parent = c.blocks[block][i-1]
		}
		if n.canContain() {
			c.insert(block, i, n)
		}
	}
	c.removeEndedBefore(unknownEnd)
	for _, block := range c.blocks {
		clear(block)
	}
	c.blocks = c.blocks[:0]
}

// candidates are the intervals that may yet be a parent, while nodes are taken in
// order of start. Both their ends and their lengths fall from first to last,
// because an interval that ends no later than a shorter one is of no more use. So
// the smallest candidate that reaches a time is the last one that does.
//
// Where intervals nest, the list is a stack. Where they overlap it changes in the
// middle, so it is kept in blocks, none of them empty.
type candidates struct {
	blocks [][]*node
	// spare is the memory of a block that became empty.
	spare []*node
}

const maxBlock = 512

func (c *candidates) removeEndedBefore(t int64) {
	for len(c.blocks) > 0 {
		block := len(c.blocks) - 1
		last := len(c.blocks[block]) - 1
		if c.blocks[block][last].end >= t {
			return
		}
		c.remove(block, last, last+1)
	}
}

// afterLastReaching returns the position after the last candidate that ends at t
// or later. The index within the block is zero only if there is none.
func (c *candidates) afterLastReaching(t int64) (block, i int) {
	n := len(c.blocks)
	if n == 0 {
		return 0, 0
	}
	if last := c.blocks[n-1]; last[len(last)-1].end >= t {
		return n - 1, len(last)
	}
	firstPast := sort.Search(n, func(b int) bool { return c.blocks[b][0].end < t })
	block = max(firstPast-1, 0)
	return block, sort.Search(len(c.blocks[block]), func(i int) bool { return c.blocks[block][i].end < t })
}

// insert puts n at a position that afterLastReaching returned, and removes the
// candidates after it that are no shorter.
func (c *candidates) insert(block, i int, n *node) {
	if len(c.blocks) == 0 {
		c.blocks = append(c.blocks, c.spare)
		c.spare = nil
	}
	c.blocks[block] = slices.Insert(c.blocks[block], i, n)

	foundShorter := c.removeUntilShorter(block, i+1, n.length())
	for !foundShorter && block+1 < len(c.blocks) {
		// A block without a shorter candidate is removed whole, so the next takes its place.
		foundShorter = c.removeUntilShorter(block+1, 0, n.length())
	}

	if full := c.blocks[block]; len(full) > maxBlock {
		c.blocks = slices.Insert(c.blocks, block+1, slices.Clone(full[maxBlock/2:]))
		c.remove(block, maxBlock/2, len(full))
	}
}

// removeUntilShorter removes candidates of one block, from an index up to the first
// that is shorter than length. It reports whether there was such a one.
func (c *candidates) removeUntilShorter(block, from int, length uint64) bool {
	nodes := c.blocks[block]
	to := from
	for to < len(nodes) && nodes[to].length() >= length {
		to++
	}
	c.remove(block, from, to)
	return to < len(nodes)
}

func (c *candidates) remove(block, from, to int) {
	c.blocks[block] = slices.Delete(c.blocks[block], from, to)
	if len(c.blocks[block]) == 0 {
		c.spare = c.blocks[block]
		c.blocks = slices.Delete(c.blocks, block, block+1)
	}
}
