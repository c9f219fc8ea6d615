package compare

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// This file finds the requests that a finding is about.

// illustrate picks the median request of the side with the lower values, and the median of
// those that differ on the other.
func (c *Comparison) illustrate(f *Finding) {
	for i, side := range c.sides() {
		isHigher := f.outcome.isUp == (i == 1)
		numbers := side.kinds[f.Kind.Path]
		if telling := side.telling(f, isHigher); len(telling) > 0 {
			numbers = telling
		}
		if len(numbers) > 0 {
			f.Examples[i] = &side.requests[spantree.Percentile(numbers, 50)]
		}
	}
}

// telling returns the requests that show a finding on one side, the quickest first: on the higher
// side those that are over its limit, and on the other those on its path that are not.
func (s *Side) telling(f *Finding, isHigher bool) (numbers []int32) {
	if f.Path == nil {
		return slices.DeleteFunc(slices.Clone(s.kinds[f.Kind.Path]), func(number int32) bool {
			r := &s.requests[number]
			if f.isAboutFailures() {
				return r.Failed != isHigher
			}
			return f.InTail && (float64(r.Duration) > f.limit) != isHigher
		})
	}
	for _, v := range s.visitsOf(f.Path) {
		if (f.measure(&v) > f.limit) == isHigher {
			numbers = append(numbers, v.request)
		}
	}
	s.sortByDuration(numbers)
	return numbers
}

// explainByAttributes looks for what sets apart the requests that the first regressions affect.
func (c *Comparison) explainByAttributes() {
	const most = 10
	for _, f := range c.Findings[:min(len(c.Findings), most)] {
		if !f.IsRegression() {
			continue
		}
		affected := c.After.telling(f, true)
		var tests family
		search := c.After.searchTraits(&tests, affected, without(c.After.exposed(f), affected), false)
		f.Traits = slices.DeleteFunc(search.sure(&tests, f.isAboutFailures()), func(t Trait) bool {
			return t.Among-t.AmongOthers < explainingGap
		})
	}
}

// explainingGap is by how much more of the affected requests must have a trait, for it to be offered as the reason.
const explainingGap = 0.5

// exposed returns the requests that a finding could have affected.
// Others would differ in all that comes with their paths.
func (s *Side) exposed(f *Finding) (numbers []int32) {
	path := cmp.Or(f.Path, f.Kind.Path)
	if f.Change == New || f.Change == MoreOften {
		path = path.Parent
	}
	for _, v := range s.visitsOf(path) {
		numbers = append(numbers, v.request)
	}
	return numbers
}

// without returns the numbers of all that are not among some.
func without(all, some []int32) []int32 {
	isLeftOut := make(map[int32]bool, len(some))
	for _, number := range some {
		isLeftOut[number] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(number int32) bool { return isLeftOut[number] })
}
