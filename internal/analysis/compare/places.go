package compare

import (
	"math"
	"slices"
	"time"
)

// A Place is a service, or the edge from it to a callee.
type Place struct{ Service, Callee string }

func placeOf(p *Path) Place { return Place{p.Service, p.Callee.Service} }

// A placeChange compares the critical time in one place, over all kinds of request.
//
// A kind or an operation may have become more common. So a request's time in a place is set
// against what its own calls there took before, at the median.
type placeChange struct {
	Place
	outcome outcome
	// extra is the mean time that it adds to a request that passes there, and factor what it multiplies that by.
	extra, factor float64
	// breadth is the change in the mean logarithm, which one outlier among many requests barely moves.
	breadth float64
}

func (c *Comparison) placeChanges(tests *family) (changes []placeChange) {
	var places []Place
	paths := map[Place][]*Path{}
	for _, p := range c.Before.paths.all {
		place := placeOf(p)
		if paths[place] == nil {
			places = append(places, place)
		}
		paths[place] = append(paths[place], p)
	}
	for _, place := range places {
		usual := c.usualTimes(paths[place])
		before, after := c.Before.timesIn(paths[place], usual), c.After.timesIn(paths[place], usual)
		if before.ratios.len() > 0 && after.ratios.len() > 0 {
			changes = append(changes, placeChange{
				Place: place, outcome: tests.times(before.ratios, after.ratios),
				extra: after.excess - before.excess, factor: after.factor / before.factor,
				breadth: after.logarithm - before.logarithm,
			})
		}
	}
	return changes
}

// An operation is a step within one kind of request, by whichever path.
type operation struct {
	kind *Path
	step Step
}

// usualTimes returns the median time of a call before, for the operations that both sides have.
func (c *Comparison) usualTimes(paths []*Path) map[operation]float64 {
	before, isAfter := map[operation][]float64{}, map[operation]bool{}
	for _, p := range paths {
		op := operation{p.Kind, p.Step}
		isAfter[op] = isAfter[op] || len(c.After.visitsOf(p)) > 0
		for _, v := range c.Before.visitsOf(p) {
			before[op] = append(before[op], float64(v.critical)/float64(v.calls))
		}
	}
	usual := map[operation]float64{}
	for op, times := range before {
		if isAfter[op] {
			usual[op] = newSample(times, 0).percentile(50)
		}
	}
	return usual
}

// placeTimes describe the time that the requests of one side took in a place, against the usual time of their calls.
type placeTimes struct {
	ratios sample
	// excess and logarithm are means over the requests, and factor is the ratio of the sums.
	excess, logarithm, factor float64
}

// noticeable is added to both terms of a ratio, so that a change in next to no time counts as none.
const noticeable = float64(100 * time.Microsecond)

func (s *Side) timesIn(paths []*Path, usual map[operation]float64) (t placeTimes) {
	type sums struct{ taken, usual float64 }
	var requests []sums
	indexOf := map[int32]int{}
	for _, p := range paths {
		aCall, isKnown := usual[operation{p.Kind, p.Step}]
		if !isKnown {
			continue
		}
		for _, v := range s.visitsOf(p) {
			i, isSeen := indexOf[v.request]
			if !isSeen {
				i = len(requests)
				indexOf[v.request], requests = i, append(requests, sums{noticeable, noticeable})
			}
			requests[i].taken += float64(v.critical)
			requests[i].usual += aCall * float64(v.calls)
		}
	}
	var all sums
	for _, r := range requests {
		all = sums{all.taken + r.taken, all.usual + r.usual}
		t.ratios.values = append(t.ratios.values, r.taken/r.usual)
		t.logarithm += math.Log(r.taken/r.usual) / float64(len(requests))
	}
	slices.Sort(t.ratios.values)
	t.excess, t.factor = (all.taken-all.usual)/float64(len(requests)), all.taken/all.usual
	return t
}
