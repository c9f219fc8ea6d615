package compare

import (
	"cmp"
	"slices"
	"time"
)

// A Comparison says what differs between two sides.
type Comparison struct {
	Before, After *Side
	// Kinds are ranked by the time that their requests take after.
	Kinds []*KindChange
	// Findings and Suspects have the weightiest first.
	Findings []*Finding
	Suspects []Suspect

	family family
}

// Tests returns how many were made.
func (c *Comparison) Tests() int { return c.family.tests }

// A KindChange is about the requests of one kind.
type KindChange struct {
	Path          *Path
	Before, After Figures
	// Typical and Tail are the changes in the mean time of the middle half of the requests, and
	// of the slowest twentieth. Those of the Shares add up to them.
	Typical, Tail time.Duration
	// Shares has the largest first. It is empty unless both sides have the kind.
	Shares   []Share
	Findings []*Finding

	// times has each side's durations.
	times [2]sample
}

// A Share is one path's part in the change of its kind.
type Share struct {
	Path          *Path
	Typical, Tail time.Duration
}

// Diff compares two sides that share their paths.
func Diff(before, after *Side) *Comparison {
	c := &Comparison{Before: before, After: after}
	kinds := map[*Path]*KindChange{}
	var candidates []*Finding
	for _, p := range before.paths.all {
		if p.Parent == nil {
			kinds[p] = c.addKind(p)
			candidates = append(candidates, c.testKind(kinds[p])...)
		}
		if kind := kinds[p.Kind]; kind.Before.Count > 0 && kind.After.Count > 0 {
			kind.addShare(p, c.changeIn(p, func(v *visit) time.Duration { return v.critical }))
			candidates = append(candidates, c.testPath(p, kind)...)
		}
	}
	c.Findings = c.choose(slices.Clone(candidates))
	for _, f := range c.Findings {
		f.Kind.Findings = append(f.Kind.Findings, f)
		c.illustrate(f)
	}
	c.explainByAttributes()
	c.Suspects = c.suspects(candidates)
	c.rankKinds()
	return c
}

func (c *Comparison) addKind(p *Path) *KindChange {
	kind := &KindChange{Path: p, Before: c.Before.Figures(p), After: c.After.Figures(p)}
	for i, side := range c.sides() {
		for _, number := range side.kinds[p] {
			kind.times[i].values = append(kind.times[i].values, float64(side.requests[number].Duration))
		}
	}
	c.Kinds = append(c.Kinds, kind)
	return kind
}

func (c *Comparison) sides() [2]*Side { return [2]*Side{c.Before, c.After} }

func (k *KindChange) addShare(p *Path, change meanTimes) {
	k.Typical += change.typical
	k.Tail += change.tail
	if change.typical != 0 || change.tail != 0 {
		k.Shares = append(k.Shares, Share{p, change.typical, change.tail})
	}
}

func (c *Comparison) rankKinds() {
	total := map[*KindChange]float64{}
	for _, kind := range c.Kinds {
		for _, d := range kind.times[1].values {
			total[kind] += d
		}
		size := func(s Share) time.Duration { return s.Typical.Abs() + s.Tail.Abs() }
		slices.SortStableFunc(kind.Shares, func(a, b Share) int { return cmp.Compare(size(b), size(a)) })
	}
	slices.SortStableFunc(c.Kinds, func(a, b *KindChange) int { return cmp.Compare(total[b], total[a]) })
}

// meanTimes are the means over all requests of a kind, over the typical ones and over the tail.
type meanTimes struct{ all, typical, tail time.Duration }

// meansOf counts a request that does not visit the path as zero.
func (s *Side) meansOf(p *Path, of func(*visit) time.Duration) meanTimes {
	var all, typical, tail float64
	visits := s.visitsOf(p)
	for i := range visits {
		d, band := float64(of(&visits[i])), s.requests[visits[i].request].band
		all += d
		if band&typicalBand != 0 {
			typical += d
		}
		if band&tailBand != 0 {
			tail += d
		}
	}
	numbers := s.kinds[p.Kind]
	mean := func(sum float64, over []int32) time.Duration { return time.Duration(sum / float64(max(len(over), 1))) }
	return meanTimes{mean(all, numbers), mean(typical, typicalOf(numbers)), mean(tail, tailOf(numbers))}
}

func (c *Comparison) changeIn(p *Path, of func(*visit) time.Duration) meanTimes {
	before, after := c.Before.meansOf(p, of), c.After.meansOf(p, of)
	return meanTimes{after.all - before.all, after.typical - before.typical, after.tail - before.tail}
}
