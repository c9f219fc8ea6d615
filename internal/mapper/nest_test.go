package mapper

import (
	"math/rand/v2"
	"testing"

	"github.com/spanmark/spanmark/marker"
)

func TestNestingAgreesWithASearchAcrossBlocks(t *testing.T) {
	empty := &content{traits: &traits{}}
	random := rand.New(rand.NewPCG(1, 2))
	for _, spread := range []int64{1, 3, 50} {
		nodes := make([]*node, 3000)
		for i := range nodes {
			start := int64(i)
			end := 4000 + 100*start + random.Int64N(100*spread)
			if random.IntN(400) == 0 {
				end = 4000 + random.Int64N(100*start+1)
			}
			nodes[i] = &node{start: start, end: end, number: start, phase: marker.Interval, content: empty}
		}
		new(candidates).nest(nodes)
		for i, r := range nodes {
			var want *node
			for _, p := range nodes[:i] {
				if p.end >= r.end && (want == nil || p.length() <= want.length()) {
					want = p
				}
			}
			if r.parent != want {
				t.Fatalf("the parent of %+v is %+v, want %+v", r, r.parent, want)
			}
		}
	}
}
