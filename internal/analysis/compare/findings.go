package compare

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Change says in what way something differs.
type Change string

// The changes. Of a kind as a whole, MoreOften and LessOften are about its share of all requests.
const (
	Slower      Change = "slower"
	Faster      Change = "faster"
	MoreOften   Change = "more_often"
	LessOften   Change = "less_often"
	New         Change = "new"
	Gone        Change = "gone"
	Failing     Change = "failing"
	FailingLess Change = "failing_less"
)

// A Finding is a difference that chance does not explain.
type Finding struct {
	Kind *KindChange
	// Path is nil if the finding is about the kind as a whole.
	Path   *Path
	Change Change
	// P is how likely chance is to give it, in this one test.
	P float64
	// Before and After are nanoseconds a call, calls for each call of the parent, the share
	// that failed, or the share of all requests. With InTail they are those of the few that differ.
	Before, After float64
	// InTail says that most requests are as they were. Affected is then the share of those that are not.
	InTail   bool
	Affected float64
	// Typical and Tail are what it adds to the mean time of the typical requests and of the tail.
	Typical, Tail time.Duration
	// Traits set the requests that are affected apart from the others.
	Traits []Trait
	// Examples has a request of each side to look at, or nil where there is none.
	Examples [2]*Request

	outcome outcome
	// mean is what it adds to the mean time of all requests of the kind.
	mean time.Duration
	// measure gives the value that was tested. It is nil for a kind as a whole.
	measure func(*visit) float64
	// limit is a value that few exceed on the lower side.
	limit float64
}

func either[T any](isUp bool, up, down T) T {
	if isUp {
		return up
	}
	return down
}

// testKind returns the candidates for findings about a kind as a whole.
func (c *Comparison) testKind(kind *KindChange) []*Finding {
	before, after := kind.Before, kind.After
	shares := [2]proportion{{before.Count, len(c.Before.requests)}, {after.Count, len(c.After.requests)}}
	mix := c.proportionFinding(kind, shares, MoreOften, LessOften)
	switch {
	case before.Count == 0:
		mix.Change = New
		return []*Finding{mix}
	case after.Count == 0:
		mix.Change = Gone
		return []*Finding{mix}
	}
	failed := [2]proportion{{before.Failed, before.Count}, {after.Failed, after.Count}}
	times := &Finding{Kind: kind, outcome: c.family.times(kind.times[0], kind.times[1])}
	times.Change = either(times.outcome.isUp, Slower, Faster)
	times.describe(kind.times)
	times.setTimes(c.changeIn(kind.Path, func(v *visit) time.Duration { return v.inclusive }))
	return []*Finding{mix, c.proportionFinding(kind, failed, Failing, FailingLess), times}
}

func (c *Comparison) proportionFinding(kind *KindChange, of [2]proportion, up, down Change) *Finding {
	o := c.family.proportions(of[0], of[1])
	change := either(o.isUp, up, down)
	return &Finding{Kind: kind, outcome: o, Change: change, Before: of[0].share(), After: of[1].share()}
}

func (f *Finding) setTimes(change meanTimes) {
	f.mean, f.Typical, f.Tail = change.all, change.typical, change.tail
}

func timeACall(v *visit) float64 { return float64(v.own) / float64(v.calls) }

func callsAParent(v *visit) float64 { return float64(v.calls) / float64(v.parentCalls) }

func failuresIn(v *visit) float64 { return float64(min(v.failures, 1)) }

// testPath returns the candidates for findings about one path of a kind that both sides have.
func (c *Comparison) testPath(p *Path, kind *KindChange) []*Finding {
	candidates := []*Finding{c.testTime(p, kind), c.testFailures(p, kind)}
	if p.Parent != nil {
		candidates = append(candidates, c.testCalls(p, kind))
	}
	return slices.DeleteFunc(candidates, func(f *Finding) bool { return f == nil })
}

// samples has a value of each request that visits a path. With inParents, the others that visit
// its parent count as zero.
func (c *Comparison) samples(p *Path, measure func(*visit) float64, inParents bool) (samples [2]sample) {
	for i, side := range c.sides() {
		visits := side.visitsOf(p)
		values := make([]float64, len(visits))
		for j := range visits {
			values[j] = measure(&visits[j])
		}
		samples[i] = newSample(values, 0)
		if inParents {
			samples[i].zeros = len(side.visitsOf(p.Parent)) - len(visits)
		}
	}
	return samples
}

func (c *Comparison) testTime(p *Path, kind *KindChange) *Finding {
	samples := c.samples(p, timeACall, false)
	o := c.family.times(samples[0], samples[1])
	if o.p > leastTelling {
		return nil
	}
	f := &Finding{Kind: kind, Path: p, outcome: o, Change: either(o.isUp, Slower, Faster), measure: timeACall}
	f.describe(samples)
	f.setTimes(c.changeIn(p, func(v *visit) time.Duration { return v.critical }))
	return f
}

// testCalls counts for each call of the parent, so that what lies under a repeated call is no finding of its own.
func (c *Comparison) testCalls(p *Path, kind *KindChange) *Finding {
	samples := c.samples(p, callsAParent, true)
	before, after := samples[0], samples[1]
	o := surer(c.family.proportions(before.above(0), after.above(0)), c.family.beyond(before, after, 50, 95, 99))
	if o.p > leastTelling {
		return nil
	}
	f := &Finding{Kind: kind, Path: p, outcome: o, Change: either(o.isUp, MoreOften, LessOften), measure: callsAParent}
	f.describe(samples)
	f.setTimes(c.changeIn(p, func(v *visit) time.Duration { return v.inclusive }))
	if len(before.values) == 0 {
		f.Change = New
	} else if len(after.values) == 0 {
		f.Change = Gone
	}
	return f
}

func (c *Comparison) testFailures(p *Path, kind *KindChange) *Finding {
	var failed [2]proportion
	for i, side := range c.sides() {
		for _, v := range side.visitsOf(p) {
			failed[i].some += int(failuresIn(&v))
			failed[i].all++
		}
	}
	f := c.proportionFinding(kind, failed, Failing, FailingLess)
	if f.outcome.p > leastTelling {
		return nil
	}
	f.Path, f.measure = p, failuresIn
	return f
}

// describe gives the medians if they show the change. Otherwise only some requests have changed,
// and it gives the usual value and the median of those.
func (f *Finding) describe(samples [2]sample) {
	const alike = 1.05
	low, high, lowValue, highValue := samples[0], samples[1], &f.Before, &f.After
	if !f.outcome.isUp {
		low, high, lowValue, highValue = high, low, highValue, lowValue
	}
	*lowValue, *highValue = low.percentile(50), high.percentile(50)
	f.limit, f.Affected = *lowValue, 1

	// Those that differ lie above the limit at which the two samples are the most unlike.
	var best, affected float64
	for _, percent := range []int{0, 25, 50, 90, 95, 99, 100} {
		limit := low.percentile(percent)
		more, fewer := high.above(limit).share(), low.above(limit).share()
		if unlike := unlikeness(more, fewer); unlike > best {
			best, affected, f.limit = unlike, (more-fewer)/(1-fewer), limit
		}
	}
	f.InTail = best > 0 && (affected < 0.25 || *highValue <= *lowValue*alike && affected < 0.5)
	if f.InTail && f.isAboutTime() && isScaled(low, high, f.limit) {
		f.InTail = false
	}
	if f.InTail {
		above := high.values[len(high.values)-high.above(f.limit).some:]
		*highValue, f.Affected = spantree.Percentile(above, 50), affected
	}
}

// isScaled reports whether the growth of the median accounts for most of the added values above a
// limit. All values have then grown, though the samples overlap so widely that few stand out.
func isScaled(low, high sample, limit float64) bool {
	growth := high.percentile(50) / max(low.percentile(50), 1)
	usual := low.above(limit).share()
	added, unexplained := high.above(limit).share()-usual, high.above(limit*growth).share()-usual
	return growth > 1 && unexplained < added/2
}

// choose returns the candidates that are sure and large enough, the weightiest first. A finding
// about a kind as a whole stays only if no path accounts for it.
func (c *Comparison) choose(candidates []*Finding) []*Finding {
	findings := slices.DeleteFunc(candidates, func(f *Finding) bool {
		return !c.family.isSure(f.outcome) || !f.matters()
	})
	type topic struct {
		kind      *KindChange
		isFailure bool
		isUp      bool
	}
	topicOf := func(f *Finding) topic { return topic{f.Kind, f.isAboutFailures(), f.outcome.isUp} }
	accounted := map[topic]bool{}
	for _, f := range findings {
		f.P = f.outcome.p
		accounted[topicOf(f)] = accounted[topicOf(f)] || f.Path != nil
	}
	findings = slices.DeleteFunc(findings, func(f *Finding) bool {
		return f.Path == nil && !f.IsAboutMix() && accounted[topicOf(f)]
	})
	slices.SortStableFunc(findings, func(a, b *Finding) int {
		return cmp.Or(cmp.Compare(a.tier(), b.tier()), cmp.Compare(b.weight(), a.weight()))
	})
	return findings
}

func (f *Finding) isAboutFailures() bool { return f.Change == Failing || f.Change == FailingLess }

func (f *Finding) isAboutTime() bool { return f.Change == Slower || f.Change == Faster }

// IsAboutMix reports whether the finding is that a kind has another share of all requests.
func (f *Finding) IsAboutMix() bool { return f.Path == nil && !f.isAboutFailures() && !f.isAboutTime() }

// IsRegression reports whether the finding is that requests take longer, or fail more.
func (f *Finding) IsRegression() bool { return f.outcome.isUp && !f.IsAboutMix() }

// matters is false for a change in time that large inputs make sure, and that no request would feel.
func (f *Finding) matters() bool {
	const leastShare = 0.02
	if !f.isAboutTime() {
		return true
	}
	sign := 1.0
	if !f.outcome.isUp {
		sign = -1
	}
	before := f.Kind.Before
	return sign*float64(f.Typical) >= leastShare*float64(before.P50) ||
		sign*float64(f.Tail) >= leastShare*float64(before.P95) && sign*float64(f.mean) > 0
}

// tier puts what makes requests fail first, then what makes them slower, then the mix, and then the rest.
func (f *Finding) tier() int {
	switch {
	case f.Change == Failing && f.Kind.After.FailedShare() > f.Kind.Before.FailedShare():
		return 0
	case f.IsRegression():
		return 1
	case f.IsAboutMix():
		return 2
	}
	return 3
}

// weight orders the findings of one tier.
func (f *Finding) weight() float64 {
	requests := float64(max(f.Kind.After.Count, 1))
	switch {
	case f.IsAboutMix(): // It is the change in what the kind adds to the mean of all requests.
		return math.Abs(f.After-f.Before) * float64(max(f.Kind.Before.P50, f.Kind.After.P50))
	case f.isAboutFailures():
		return math.Abs(f.After-f.Before) * requests
	}
	return math.Abs(float64(f.mean)) * requests
}
