package compare

import (
	"slices"
	"time"
)

// Percentile returns P50, P95 or P99.
func (f Figures) Percentile(percent int) time.Duration {
	return map[int]time.Duration{50: f.P50, 95: f.P95, 99: f.P99}[percent]
}

// CanBeJudged reports whether a kind has enough requests on both sides for any change to be sure.
func (c *Comparison) CanBeJudged(k *KindChange) bool {
	before, after := ascending(0, k.Before.Count), ascending(k.Before.Count, k.After.Count)
	return c.family.isSure(rankTest(before, after))
}

// Unjudged counts the requests of each side whose kinds, among those given, cannot be judged.
// isMost says that they are over half on both sides.
func (c *Comparison) Unjudged(kinds []*KindChange) (before, after int, isMost bool) {
	var allBefore, allAfter int
	for _, k := range kinds {
		allBefore += k.Before.Count
		allAfter += k.After.Count
		if !c.CanBeJudged(k) {
			before += k.Before.Count
			after += k.After.Count
		}
	}
	return before, after, 2*before > allBefore && 2*after > allAfter
}

// Replacement returns a kind among those given that is surely gone, and a kind that is surely new: its
// root may have been renamed. Both are nil unless there are both.
func (c *Comparison) Replacement(kinds []*KindChange) (gone, added *KindChange) {
	first := func(among []*KindChange, change Change) *KindChange {
		isChange := func(f *Finding) bool { return f.Path == nil && f.Change == change }
		for _, k := range among {
			if slices.ContainsFunc(k.Findings, isChange) {
				return k
			}
		}
		return nil
	}
	gone, added = first(kinds, Gone), first(c.Kinds, New)
	if gone == nil || added == nil {
		return nil, nil
	}
	return gone, added
}

func ascending(from, count int) (s sample) {
	for i := range count {
		s.values = append(s.values, float64(from+i))
	}
	return s
}

// IsSurelySlower reports whether a percentile of a kind has grown by more than chance explains. The kind
// must have a finding that it is slower. Either that percentile's own test agrees, or the median is
// over the limit too.
func (k *KindChange) IsSurelySlower(percent int, isMedianOver bool) bool {
	const agrees = 0.1 // The test is of both directions, so this is one in twenty.
	isSlowdown := func(f *Finding) bool { return f.IsRegression() && !f.isAboutFailures() }
	if !slices.ContainsFunc(k.Findings, isSlowdown) {
		return false
	}
	limit := pooled(k.times[0], k.times[1]).percentile(percent)
	own := fisher(k.times[0].above(limit), k.times[1].above(limit))
	return isMedianOver || own.isUp && own.p <= agrees
}

// IsSurelyFailing reports whether a kind has a finding that more fails.
func (k *KindChange) IsSurelyFailing() bool {
	return slices.ContainsFunc(k.Findings, func(f *Finding) bool { return f.Change == Failing })
}
