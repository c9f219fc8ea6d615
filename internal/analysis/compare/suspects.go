package compare

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// A Suspect is a service with what speaks against it.
type Suspect struct {
	Service string
	// Evidence has the weightiest first.
	Evidence []Evidence
	blame    float64
}

// IsSure reports whether chance does not explain some of the evidence.
func (s Suspect) IsSure() bool {
	return slices.ContainsFunc(s.Evidence, func(e Evidence) bool { return e.IsSure })
}

// Evidence is a change that may be a service's fault.
type Evidence struct {
	// Finding is set for a change on one path. Otherwise the time in a Place has grown.
	Finding *Finding
	Place   Place
	// Extra is what that adds to a request that passes there, and Factor what it multiplies the time there by.
	Extra  time.Duration
	Factor float64
	// IsSure says that chance does not explain it. A few calls can never be sure, however slow they are.
	IsSure bool

	// blame is a time, weighed by how far from usual it is.
	blame float64
}

// The least factors by which the time in a place must grow to be evidence, if that is sure and if not.
const (
	leastSureFactor   = 1.2
	leastUnsureFactor = 2
)

// suspects takes all candidates for findings, sure or not.
func (c *Comparison) suspects(candidates []*Finding) (suspects []Suspect) {
	indexOf := map[string]int{}
	blame := func(service string, e Evidence) {
		i, isKnown := indexOf[service]
		if !isKnown {
			i = len(suspects)
			indexOf[service], suspects = i, append(suspects, Suspect{Service: service})
		}
		suspects[i].Evidence = append(suspects[i].Evidence, e)
		suspects[i].blame += e.blame
	}

	tests := c.family
	changes := c.placeChanges(&tests)
	around := map[string][]*placeChange{}
	for i, change := range changes {
		around[change.Service] = append(around[change.Service], &changes[i])
		around[change.Callee] = append(around[change.Callee], &changes[i])
	}
	isSurelySlower := map[Place]bool{}
	for _, change := range changes {
		isSure := tests.isSure(change.outcome) && change.outcome.isUp
		leastFactor := either(isSure, leastSureFactor, leastUnsureFactor)
		if change.extra > 0 && change.breadth > 0 && change.factor >= leastFactor {
			blame(change.culprit(around), Evidence{
				Place: change.Place, Extra: time.Duration(change.extra), Factor: change.factor,
				IsSure: isSure, blame: change.extra * change.breadth,
			})
			isSurelySlower[change.Place] = isSure
		}
	}
	// One slower call can be lost in all else that its service does.
	for _, f := range c.Findings {
		if f.Change == Slower && f.Path != nil && !isSurelySlower[placeOf(f.Path)] {
			extra := max(float64(f.mean), 0)
			breadth := math.Log1p(extra / float64(max(f.Kind.Before.P50, 1)))
			service := cmp.Or(f.Path.Callee.Service, f.Path.Service)
			blame(service, Evidence{Finding: f, IsSure: true, blame: extra * breadth})
		}
	}
	for _, f := range candidates {
		if service, weight := c.culprit(f); weight > 0 {
			blame(service, Evidence{Finding: f, IsSure: c.family.isSure(f.outcome), blame: weight})
		}
	}

	for _, s := range suspects {
		slices.SortStableFunc(s.Evidence, func(a, b Evidence) int { return cmp.Compare(b.blame, a.blame) })
	}
	slices.SortStableFunc(suspects, func(a, b Suspect) int { return cmp.Compare(b.blame, a.blame) })
	return suspects
}

// culprit returns the service to blame for a place. A starved service, or one behind a slow
// link, is slow on many of its edges. So an edge goes to the end at which more is slow besides,
// and otherwise to the callee.
func (p *placeChange) culprit(around map[string][]*placeChange) string {
	slowBesides := func(service string) float64 {
		slow := 0
		for _, other := range around[service] {
			if other.Place != p.Place && other.breadth > 0 && other.factor >= 2 && other.extra >= p.extra/10 {
				slow++
			}
		}
		return float64(slow) / float64(len(around[service]))
	}
	if p.Callee != "" && slowBesides(p.Callee) >= slowBesides(p.Service) {
		return p.Callee
	}
	return p.Service
}

// culprit returns the service in which a failure begins, or that makes more or fewer calls, with a
// weight like that of a place. A request that fails counts as ten times its time.
func (c *Comparison) culprit(f *Finding) (service string, weight float64) {
	const failureWeight = 10
	switch {
	case f.Path == nil || f.isAboutTime() || f.Change == FailingLess:
		return "", 0
	case f.Change == Failing:
		return f.Path.Service, failureWeight * (f.After - f.Before) * float64(f.Kind.Before.P50)
	}
	passing := len(c.Before.visitsOf(f.Path.Parent)) + len(c.After.visitsOf(f.Path.Parent))
	all := f.Kind.Before.Count + f.Kind.After.Count
	return f.Path.Parent.Service, math.Abs(float64(f.mean)) * float64(all) / float64(passing)
}
