package compare

import (
	"math"
	"slices"

	"github.com/aclements/go-moremath/stats"
)

// falseAlarms is the most that all tests of one comparison together find where nothing differs.
const falseAlarms = 0.03

func init() {
	// Exact tests of larger samples take milliseconds each, and the approximation errs towards chance.
	stats.MannWhitneyExactLimit, stats.MannWhitneyTiesExactLimit = 20, 10
}

// An outcome is that of a test, or of the most telling of several.
type outcome struct {
	// p is how likely chance is to give so large a difference, either way.
	p float64
	// isUp says that the second sample is the higher.
	isUp bool
}

var noDifference = outcome{p: 1}

func surer(a, b outcome) outcome {
	if b.p < a.p {
		return b
	}
	return a
}

// A family counts tests, so that Bonferroni's correction can allow for their number. It makes
// no test that could not come out as sure, whatever the values are; that costs the others nothing.
type family struct{ tests int }

// leastTelling is a p that no family of more than a few tests takes as sure.
const leastTelling = falseAlarms / 10

func (f *family) isSure(o outcome) bool { return o.p <= falseAlarms/float64(max(f.tests, 1)) }

// A proportion is so many out of all.
type proportion struct{ some, all int }

func (p proportion) share() float64 { return float64(p.some) / float64(max(p.all, 1)) }

// unlikeness grows with the gap between two shares, and more so where both are small: 30% beside
// none tells more than 70% beside 35%.
func unlikeness(more, fewer float64) float64 {
	return (more - fewer) / math.Sqrt(max(more+fewer, 1e-9))
}

// proportions makes Fisher's exact test.
func (f *family) proportions(a, b proportion) outcome {
	some := a.some + b.some
	mostInA := fisher(proportion{min(some, a.all), a.all}, proportion{some - min(some, a.all), b.all})
	mostInB := fisher(proportion{some - min(some, b.all), a.all}, proportion{min(some, b.all), b.all})
	if surer(mostInA, mostInB).p > leastTelling {
		return noDifference
	}
	f.tests++
	return fisher(a, b)
}

func fisher(a, b proportion) outcome {
	if a.all == 0 || b.all == 0 {
		return noDifference
	}
	o, higher := outcome{isUp: b.share() > a.share()}, a
	if o.isUp {
		higher = b
	}
	chance := stats.HypergeometicDist{N: a.all + b.all, K: a.some + b.some, Draws: higher.all}
	var tail float64
	for k := higher.some; k <= min(chance.K, chance.Draws); k++ {
		term := chance.PMF(float64(k))
		tail += term
		if term <= tail*1e-9 { // The terms only fall from here.
			break
		}
	}
	o.p = math.Min(2*tail, 1)
	return o
}

// A sample is some values in order, after a number of zeros.
type sample struct {
	zeros  int
	values []float64
}

func newSample(values []float64, zeros int) sample {
	slices.Sort(values)
	return sample{zeros, values}
}

func (s sample) len() int { return s.zeros + len(s.values) }

func (s sample) percentile(percent int) float64 {
	rank := max((s.len()*percent+99)/100, 1) - 1 - s.zeros
	if rank < 0 || len(s.values) == 0 {
		return 0
	}
	return s.values[rank]
}

func (s sample) above(limit float64) proportion {
	notAbove, _ := slices.BinarySearch(s.values, math.Nextafter(limit, math.Inf(1)))
	return proportion{len(s.values) - notAbove, s.len()}
}

func pooled(a, b sample) sample { return newSample(slices.Concat(a.values, b.values), a.zeros+b.zeros) }

// beyond tests whether the samples differ in how many of their values lie above each of some
// percentiles of both together. That finds a change in a few, to which a test of all ranks is blind.
func (f *family) beyond(a, b sample, percents ...int) outcome {
	both, surest, last := pooled(a, b), noDifference, -1.0
	for _, percent := range percents {
		if limit := both.percentile(percent); limit != last {
			surest, last = surer(surest, f.proportions(a.above(limit), b.above(limit))), limit
		}
	}
	return surest
}

// ranks makes two tests of samples that have no zeros apart. One is Mann and Whitney's. The other is of how
// many values of one sample lie above all of the other: that finds a change in a few, whatever share they are.
func (f *family) ranks(a, b sample) outcome {
	allAbove := fisher(proportion{0, a.len()}, proportion{b.len(), b.len()})
	if allAbove.p > leastTelling {
		return noDifference
	}
	f.tests += 2
	highest := min(a.percentile(100), b.percentile(100))
	return surer(rankTest(a, b), fisher(a.above(highest), b.above(highest)))
}

func rankTest(a, b sample) outcome {
	result, err := stats.MannWhitneyUTest(a.values, b.values, stats.LocationDiffers)
	if err != nil { // A sample is empty, or all values are equal.
		return noDifference
	}
	return outcome{p: math.Min(result.P, 1), isUp: 2*result.U < float64(a.len())*float64(b.len())}
}

// times tests samples of durations as a whole, and in their tails.
func (f *family) times(a, b sample) outcome { return surer(f.ranks(a, b), f.beyond(a, b, 95, 99)) }
