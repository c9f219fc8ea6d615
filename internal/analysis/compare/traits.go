package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Trait is something that far more of some requests have than of the others: a value of an
// attribute, or at least so many calls on a path.
type Trait struct {
	// Service is that of the span or the resource with the attribute.
	Service, Key, Value string
	// Path is nil for an attribute.
	Path    *Path
	AtLeast int
	// Among and AmongOthers are the shares of the two groups that have it.
	Among, AmongOthers float64
	// Example has it.
	Example *Request

	outcome outcome
}

// A Contrast says what sets the slowest or the failed requests of a kind apart from the rest.
type Contrast struct {
	Kind             *Path
	IsAboutFailures  bool
	Requests, Others int
	// Traits has the most telling first.
	Traits []Trait
}

// Contrasts returns those that have traits.
func Contrasts(s *Side) (contrasts []Contrast) {
	var tests family
	var searches []traitSearch
	add := func(kind *Path, isAboutFailures bool, group []int32) {
		others := without(s.kinds[kind], group)
		contrasts = append(contrasts, Contrast{kind, isAboutFailures, len(group), len(others), nil})
		searches = append(searches, s.searchTraits(&tests, group, others, true))
	}
	for _, kind := range s.Kinds() {
		numbers := s.kinds[kind]
		add(kind, true, slices.DeleteFunc(slices.Clone(numbers), func(n int32) bool { return !s.requests[n].Failed }))
		add(kind, false, s.slowOnes(numbers))
	}
	for i := range contrasts {
		contrasts[i].Traits = searches[i].sure(&tests, contrasts[i].IsAboutFailures)
	}
	return slices.DeleteFunc(contrasts, func(c Contrast) bool { return len(c.Traits) == 0 })
}

// slowOnes returns the tail of a kind. Where that is too few to tell anything, it takes up to a quarter.
func (s *Side) slowOnes(sorted []int32) []int32 {
	const enough = 10
	count := max(len(tailOf(sorted)), min(enough, len(sorted)/4))
	return sorted[len(sorted)-count:]
}

func saysThatItFailed(t Trait) bool {
	key := strings.ToLower(t.Key)
	return strings.HasPrefix(key, "error") || strings.HasPrefix(key, "exception.") ||
		strings.HasSuffix(key, "status_code") || strings.HasPrefix(key, "otel.status")
}

const (
	maxTraits = 5
	// maxExamined bounds the requests of each group that are looked at. More would add no certainty that is needed.
	maxExamined = 2000
	// A trait is had by at least leastRequests of a group, and by leastGap more of it than of the others.
	leastRequests = 3
	leastGap      = 0.2
)

// A traitSearch has the candidates, which are sure or not once all tests are counted.
type traitSearch []Trait

// sure returns the most telling traits. Among equals, the calls that make a request slow come before the
// attributes that they bring with them. The calls of a failed one are rather its retries, and come last.
func (candidates traitSearch) sure(tests *family, isAboutFailures bool) []Trait {
	traits := slices.DeleteFunc(candidates, func(t Trait) bool {
		return !tests.isSure(t.outcome) || isAboutFailures && saysThatItFailed(t)
	})
	lateness := func(t Trait) int { return either((t.Path != nil) == isAboutFailures, 1, 0) }
	slices.SortFunc(traits, func(a, b Trait) int {
		return cmp.Or(
			cmp.Compare(b.unlikeness(), a.unlikeness()),
			cmp.Compare(lateness(a), lateness(b)), cmp.Compare(a.Key, b.Key),
			cmp.Compare(a.Service, b.Service), cmp.Compare(a.Value, b.Value), cmp.Compare(a.pathIndex(), b.pathIndex()),
		)
	})
	// An attribute that is passed from service to service is one trait.
	type keyAndValue struct{ key, value string }
	seen := map[keyAndValue]bool{}
	traits = slices.DeleteFunc(traits, func(t Trait) bool {
		isRepeat := t.Path == nil && seen[keyAndValue{t.Key, t.Value}]
		seen[keyAndValue{t.Key, t.Value}] = true
		return isRepeat
	})
	return traits[:min(len(traits), maxTraits)]
}

func (t *Trait) unlikeness() float64 { return unlikeness(t.Among, t.AmongOthers) }

func (t *Trait) pathIndex() int {
	if t.Path == nil {
		return -1
	}
	return t.Path.index
}

func (s *Side) searchTraits(tests *family, group, others []int32, withCalls bool) traitSearch {
	if len(group) < leastRequests || len(others) < leastRequests {
		return nil
	}
	groups := [2][]int32{evenlyChosen(others, maxExamined), evenlyChosen(group, maxExamined)}
	candidates := s.attributeTraits(tests, groups)
	if withCalls {
		candidates = append(candidates, s.callTraits(tests, groups)...)
	}
	return candidates
}

type attributeKey struct{ service, key string }

type attributeValue struct {
	attributeKey
	value string
}

// An attributeCount says how many requests of the others and of the group have a value.
type attributeCount struct {
	in [2]int
	// last is the latest of them, and example one of the group.
	last, example *Request
}

// attributeTraits takes the others and the group. Each value that could have been a trait counts as a test.
func (s *Side) attributeTraits(tests *family, groups [2][]int32) (candidates traitSearch) {
	counts := map[attributeValue]*attributeCount{}
	for which, numbers := range groups {
		for _, number := range numbers {
			s.countAttributes(&s.requests[number], which, counts)
		}
	}
	ids := keysOfIDs(counts)
	for value, count := range counts {
		if ids[value.attributeKey] || count.in[0]+count.in[1] < leastRequests {
			continue
		}
		trait := Trait{Service: value.service, Key: value.key, Value: value.value, Example: count.example}
		if trait.test(tests, proportion{count.in[0], len(groups[0])}, proportion{count.in[1], len(groups[1])}) {
			candidates = append(candidates, trait)
		}
	}
	return candidates
}

// test reports whether the trait is common enough in the group, and rare enough in the others.
func (t *Trait) test(tests *family, others, group proportion) bool {
	t.Among, t.AmongOthers, t.outcome = group.share(), others.share(), tests.proportions(others, group)
	return group.some >= leastRequests && t.Among-t.AmongOthers >= leastGap
}

func (s *Side) countAttributes(r *Request, which int, counts map[attributeValue]*attributeCount) {
	count := func(service string, attributes spantree.Attributes) {
		for key, value := range attributes.All() {
			if !canExplain(key) {
				continue
			}
			v := attributeValue{attributeKey{service, key}, value.String()}
			c := counts[v]
			if c == nil {
				c = new(attributeCount)
				counts[v] = c
			}
			if c.last != r {
				c.in[which]++
				c.last = r
			}
			if which == 1 {
				c.example = r
			}
		}
	}
	resources := map[*spantree.Resource]bool{}
	for span := range s.spansOf(r) {
		count(span.Service(), span.Attributes())
		if resource := span.Resource(); !resources[resource] {
			resources[resource] = true
			count(resource.Service, resource.Attributes)
		}
	}
}

// canExplain is false for what only says how a span was recorded.
func canExplain(key string) bool {
	prefix, _, _ := strings.Cut(key, ".")
	return prefix != "spanmark" && prefix != "marker" && prefix != "thread" && key != "service.name"
}

// keysOfIDs returns the keys whose values are mostly had by one request alone.
func keysOfIDs(counts map[attributeValue]*attributeCount) map[attributeKey]bool {
	lead := map[attributeKey]int{}
	for value, count := range counts {
		if requests := count.in[0] + count.in[1]; requests == 1 {
			lead[value.attributeKey]++
		} else {
			lead[value.attributeKey] -= requests
		}
	}
	ids := map[attributeKey]bool{}
	for key, uniqueLead := range lead {
		ids[key] = uniqueLead > 0
	}
	return ids
}

// callTraits takes the others and the group, and finds the paths that the group calls more.
func (s *Side) callTraits(tests *family, groups [2][]int32) (candidates traitSearch) {
	calls := map[*Path]*[2][]float64{}
	for which, numbers := range groups {
		for _, number := range numbers {
			for p, n := range s.callsOf(&s.requests[number]) {
				if calls[p] == nil {
					calls[p] = new([2][]float64)
				}
				calls[p][which] = append(calls[p][which], float64(n))
			}
		}
	}
	found := map[*Path]Trait{}
	for p, counts := range calls {
		others := newSample(counts[0], len(groups[0])-len(counts[0]))
		group := newSample(counts[1], len(groups[1])-len(counts[1]))
		if trait, isTrait := callTrait(tests, others, group); isTrait {
			trait.Path = p
			found[p] = trait
		}
	}
	for p, trait := range found {
		// What lies under a call comes with it.
		if above, isUnder := found[p.Parent]; !isUnder || above.unlikeness() < trait.unlikeness() {
			trait.Example = s.exampleOf(trait, groups[1])
			candidates = append(candidates, trait)
		}
	}
	return candidates
}

func (s *Side) callsOf(r *Request) map[*Path]int {
	calls := map[*Path]int{}
	for span := range s.spansOf(r) {
		calls[s.pathOf[span.Index()]]++
	}
	return calls
}

// callTrait tries some limits of both groups together, and returns the one that parts them best.
func callTrait(tests *family, others, group sample) (best Trait, isTrait bool) {
	both := pooled(others, group)
	limits := []float64{0, both.percentile(50), both.percentile(75), both.percentile(90), both.percentile(95)}
	for _, limit := range slices.Compact(limits) {
		var trait Trait
		above := group.above(limit)
		if trait.test(tests, others.above(limit), above) && trait.unlikeness() > best.unlikeness() {
			trait.AtLeast = int(group.values[len(group.values)-above.some])
			trait.AmongOthers = others.above(float64(trait.AtLeast - 1)).share()
			best, isTrait = trait, true
		}
	}
	return best, isTrait
}

// exampleOf returns the slowest request of a group that has a trait of calls.
func (s *Side) exampleOf(t Trait, group []int32) (slowest *Request) {
	for _, v := range s.visitsOf(t.Path) {
		r := &s.requests[v.request]
		if int(v.calls) >= t.AtLeast && (slowest == nil || r.Duration > slowest.Duration) &&
			slices.Contains(group, v.request) {
			slowest = r
		}
	}
	return slowest
}
