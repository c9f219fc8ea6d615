package slowphaseprocessor

import (
	"hash/maphash"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// remembered is how many departures are known at least. Twice as many are at most.
const remembered = 100_000

// A departure says that a child of a span has been sent on without it. For a
// root, that parent's id is empty.
type departure struct {
	tenant string
	trace  pcommon.TraceID
	parent pcommon.SpanID
}

// departed remembers recent departures by their hashes. A span that comes after
// its children have left would be blamed for their time.
type departed struct {
	seed       maphash.Seed
	mu         sync.Mutex
	newer, old map[uint64]bool
}

func newDeparted() *departed { return &departed{seed: maphash.MakeSeed(), newer: map[uint64]bool{}} }

func (d *departed) has(key departure) bool {
	hash := maphash.Comparable(d.seed, key)
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.newer[hash] || d.old[hash]
}

// note records that the spans of a tree are leaving.
func (d *departed) note(tenant string, tree *spantree.Tree) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for root := range tree.Roots() {
		if len(d.newer) >= remembered {
			d.old, d.newer = d.newer, map[uint64]bool{}
		}
		d.newer[maphash.Comparable(d.seed, departure{tenant, root.TraceID(), root.ParentID()})] = true
	}
}

// sound returns the verdicts on spans that have all their known descendants here.
func (d *departed) sound(tenant string, tree *spantree.Tree, verdicts []slowphase.Verdict) (sound []slowphase.Verdict) {
	// gap is the first span, from the last one judged on, that lacks a child.
	gap := 0
	for _, v := range verdicts {
		end := v.Span.Index() + v.Span.Descendants() + 1
		for gap = max(gap, v.Span.Index()); gap < end; gap++ {
			if s := tree.Span(gap); !s.ID().IsEmpty() && d.has(departure{tenant, s.TraceID(), s.ID()}) {
				break
			}
		}
		if gap >= end || v.Budget == slowphase.OwnBudget {
			sound = append(sound, v)
		}
	}
	return sound
}
