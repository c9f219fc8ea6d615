package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/termpage"
)

// A Group is the spans that have one value of an attribute.
type Group struct {
	Key string `json:"key"`
	// Value is nil for the spans that lack the attribute.
	Value *string `json:"value"`
	Figures
	// Inclusive is the critical time of the spans and of those below them that lack
	// the attribute. A route or a tenant is seldom on the span that takes the time.
	Inclusive      time.Duration `json:"inclusive_critical_ns"`
	InclusiveShare float64       `json:"inclusive_critical_share"`
}

// A groupValue is an attribute's value as text. The zero value stands for none.
type groupValue struct {
	text  string
	known bool
}

// groups puts last the spans that lack the attribute.
func groups(t *spantree.Tree, key string, hasRequests bool) (list []Group) {
	valueOf := func(s spantree.Span) groupValue {
		v, known := s.Value(key)
		return groupValue{v.String(), known}
	}
	inclusive, whole := inclusiveTimes(t, hasRequests, valueOf)
	var rest []Group
	for v, figures := range sumUp(t, hasRequests, valueOf) {
		g := Group{Key: key, Figures: *figures, Inclusive: inclusive[v]}
		g.InclusiveShare = termpage.Share(g.Inclusive, whole)
		if v.known {
			g.Value = &v.text
			list = append(list, g)
		} else {
			rest = append(rest, g)
		}
	}
	slices.SortFunc(list, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Inclusive, a.Inclusive), a.rank(b.Figures), cmp.Compare(*a.Value, *b.Value))
	})
	return append(list, rest...)
}

// inclusiveTimes gives each span's critical time to its own value or, if it has none,
// to that of its nearest ancestor with one.
func inclusiveTimes(
	t *spantree.Tree, hasRequests bool, valueOf func(spantree.Span) groupValue,
) (byValue map[groupValue]time.Duration, whole time.Duration) {
	byValue = map[groupValue]time.Duration{}
	var inherited []groupValue // By depth.
	for s, onPath := range criticalTimes(t, hasRequests) {
		var v groupValue
		if !s.IsSynthetic() {
			v = valueOf(s)
		}
		if !v.known && s.Depth() > 0 {
			v = inherited[s.Depth()-1]
		}
		inherited = append(inherited[:s.Depth()], v)
		if !s.IsSynthetic() {
			byValue[v], whole = spantree.Add(byValue[v], onPath), spantree.Add(whole, onPath)
		}
	}
	return byValue, whole
}
