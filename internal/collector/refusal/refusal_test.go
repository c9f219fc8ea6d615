package refusal_test

import (
	"fmt"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/collector/refusal"
	"github.com/spanmark/spanmark/marker"
)

func TestNarrowDeliversEachGoodSpanOnceWithinItsBound(t *testing.T) {
	const spans = 5000
	for name, c := range map[string]struct {
		isBad      func(i int) bool
		mostOffers int
	}{
		"none":        {func(int) bool { return false }, 1},
		"one":         {func(i int) bool { return i == 1234 }, 27},
		"every other": {func(i int) bool { return i%2 == 0 }, 2 * spans},
		"a long run":  {func(i int) bool { return i > 300 }, 2 * spans},
		"both ends":   {func(i int) bool { return i < 2000 || i > 2200 }, 2 * spans},
		"all":         {func(int) bool { return true }, refusal.MaxFutileOffers},
	} {
		t.Run(name, func(t *testing.T) {
			var good, bad, taken []int
			for i := range spans {
				if c.isBad(i) {
					bad = append(bad, i)
				} else {
					good = append(good, i)
				}
			}
			offers := 0
			refused, unsent := refusal.Narrow(spans, func(part refusal.Range) refusal.Outcome {
				offers++
				numbers := numbersOf(part)
				if slices.ContainsFunc(numbers, c.isBad) {
					return refusal.Refused
				}
				taken = append(taken, numbers...)
				return refusal.Settled
			})
			slices.Sort(taken)
			if !slices.Equal(taken, good) || refused != len(bad) || unsent != nil || offers > c.mostOffers {
				t.Errorf("%d of %d good spans taken, %d of %d bad ones refused, %v unsent, in %d offers of at most %d",
					len(taken), len(good), refused, len(bad), unsent, offers, c.mostOffers)
			}
		})
	}
}

func numbersOf(part refusal.Range) (numbers []int) {
	for i := part.From; i < part.To; i++ {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestCutKeepsResourcesScopesAndMarkerTypes(t *testing.T) {
	td := ptrace.NewTraces()
	for _, resource := range []string{"a", "b", "c"} {
		rs := td.ResourceSpans().AppendEmpty()
		rs.SetSchemaUrl(resource)
		rs.Resource().Attributes().PutStr("name", resource)
		for _, scope := range []string{"x", "y"} {
			ss := rs.ScopeSpans().AppendEmpty()
			ss.Scope().SetName(scope)
			ss.Spans().AppendEmpty().SetName("0")
			ss.Spans().AppendEmpty().SetName("1")
		}
		schema := rs.ScopeSpans().AppendEmpty().Scope()
		schema.SetName("type")
		schema.Attributes().PutStr(marker.KeySchema, "{}")
	}

	got := ""
	for _, rs := range refusal.Cut(td, refusal.Range{From: 3, To: 7}).ResourceSpans().All() {
		got += fmt.Sprint(rs.SchemaUrl(), rs.Resource().Attributes().AsRaw())
		for _, ss := range rs.ScopeSpans().All() {
			got += " " + ss.Scope().Name()
			for _, span := range ss.Spans().All() {
				got += span.Name()
			}
		}
		got += ";"
	}
	if want := "amap[name:a] y1 type;bmap[name:b] x01 y0 type;"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
