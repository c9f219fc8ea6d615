package slowphaseprocessor

import (
	"hash/maphash"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/recent"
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
	seed   maphash.Seed
	mu     sync.Mutex
	hashes recent.Set[uint64]
}

func newDeparted() *departed {
	return &departed{seed: maphash.MakeSeed(), hashes: recent.Set[uint64]{Limit: remembered}}
}

func (d *departed) has(key departure) bool {
	hash := maphash.Comparable(d.seed, key)
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.hashes.Has(hash)
}

// note records that the spans of a tree are leaving.
func (d *departed) note(tenant string, tree *spantree.Tree) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for root := range tree.Roots() {
		key := departure{tenant, root.TraceID(), root.ParentID()}
		d.hashes.Put(maphash.Comparable(d.seed, key), struct{}{})
	}
}

// lacksChild reports whether a child of the span has been sent on without it.
func (d *departed) lacksChild(tenant string, s spantree.Span) bool {
	return !s.ID().IsEmpty() && d.has(departure{tenant, s.TraceID(), s.ID()})
}

// trustworthy returns the verdicts on spans that have all their known descendants here.
func (d *departed) trustworthy(tenant string, tree *spantree.Tree, verdicts []slowphase.Verdict) []slowphase.Verdict {
	var kept []slowphase.Verdict
	// gap is the index of the first span that lacks a child, from the last judged span on.
	gap := 0
	for _, v := range verdicts {
		end := v.Span.Index() + v.Span.Descendants() + 1
		gap = max(gap, v.Span.Index())
		for gap < end && !d.lacksChild(tenant, tree.Span(gap)) {
			gap++
		}
		if gap >= end || v.Budget == slowphase.OwnBudget {
			kept = append(kept, v)
		}
	}
	return kept
}
