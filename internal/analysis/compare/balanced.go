package compare

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// Balanced returns traces of two trees whose totals can be subtracted. Of a kind that both have, it
// takes the same number from each, spread evenly from the quickest to the slowest.
func Balanced(trees [2]*spantree.Tree) (chosen [2][]spantree.Trace) {
	kinds := map[Name]*[2][]spantree.Trace{}
	for i, tree := range trees {
		for _, trace := range tree.Traces() {
			name := nameOf(trace.Root())
			if kinds[name] == nil {
				kinds[name] = new([2][]spantree.Trace)
			}
			kinds[name][i] = append(kinds[name][i], trace)
		}
	}
	for _, both := range kinds {
		fewer := min(len(both[0]), len(both[1]))
		for i, traces := range both {
			slices.SortStableFunc(traces, byDuration)
			chosen[i] = append(chosen[i], evenlyChosen(traces, cmp.Or(fewer, len(traces)))...)
		}
	}
	spantree.ByStart(chosen[0])
	spantree.ByStart(chosen[1])
	return chosen
}

func byDuration(a, b spantree.Trace) int { return cmp.Compare(a.Duration(), b.Duration()) }

// evenlyChosen returns at most so many items, each from the middle of its part of the list.
func evenlyChosen[T any](items []T, most int) []T {
	if len(items) <= most {
		return items
	}
	chosen := make([]T, most)
	for i := range chosen {
		chosen[i] = items[(2*i+1)*len(items)/(2*most)]
	}
	return chosen
}
