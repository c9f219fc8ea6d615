package compare

import (
	"math"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func sideOf(td ptrace.Traces, paths *Paths) *Side {
	var b spantree.Builder
	b.Add(td)
	return NewSide(b.Build(), paths)
}

// The first is the lady tasting tea, and the others are sums of binomial coefficients.
func TestFishersTestGivesTwiceTheNearerTail(t *testing.T) {
	for want, of := range map[float64][2]proportion{
		2.0 / 70:      {{0, 4}, {4, 4}},
		2 * 17.0 / 70: {{3, 4}, {1, 4}},
		2.0 / 184756:  {{10, 10}, {0, 10}},
		1:             {{5, 10}, {50, 100}},
	} {
		got := fisher(of[0], of[1])
		if math.Abs(got.p-want) > want*1e-6 || got.isUp != (of[1].share() > of[0].share()) {
			t.Errorf("%v: got %+v, want %v", of, got, want)
		}
	}
	if got := fisher(proportion{0, 1_000_000}, proportion{40, 1_000_000}); got.p > 2e-12 || got.p < 1.7e-12 {
		t.Errorf("40 in a million beside none: got %v, want about 2 in 2⁴⁰", got.p)
	}
}

func TestTheSharesOfAKindAddUpToItsChange(t *testing.T) {
	var paths Paths
	before := sideOf(tracegen.Workload(1, 800, tracegen.NoCause), &paths)
	after := sideOf(tracegen.Workload(2, 500, tracegen.NewCall), &paths)
	meanOf := func(requests []Request) (sum time.Duration) {
		for _, r := range requests {
			sum += r.Duration
		}
		return sum / time.Duration(len(requests))
	}
	for _, kind := range Diff(before, after).Kinds {
		a, b := before.Requests(kind.Path), after.Requests(kind.Path)
		typical := meanOf(b[len(b)/4:len(b)-len(b)/4]) - meanOf(a[len(a)/4:len(a)-len(a)/4])
		tail := meanOf(b[len(b)*19/20:]) - meanOf(a[len(a)*19/20:])
		for _, share := range kind.Shares {
			typical, tail = typical-share.Typical, tail-share.Tail
		}
		if typical.Abs() > time.Microsecond || tail.Abs() > time.Microsecond {
			t.Errorf("%v: %v and %v are left over", kind.Path.Name, typical, tail)
		}
	}
}

func TestHostileTracesDifferFromOthersAtMostAndNeverFromThemselves(t *testing.T) {
	tracegen.Check(t, func(t *rapid.T) {
		var paths Paths
		td := tracegen.Hostile(t)
		one, same, other := sideOf(td, &paths), sideOf(td, &paths), sideOf(tracegen.Hostile(t), &paths)
		if c := Diff(one, same); len(c.Findings)+len(c.Suspects) > 0 {
			t.Fatalf("an input differs from itself: %+v", c)
		}
		for _, s := range Diff(one, other).Suspects {
			for _, e := range s.Evidence {
				if math.IsNaN(e.Factor) || math.IsInf(e.Factor, 0) {
					t.Fatalf("%+v", e)
				}
			}
		}
		for _, r := range Repeats(one) {
			if r.Cost < 0 || r.Most < 2 {
				t.Fatalf("%+v", r)
			}
		}
	})
}

func TestADeepTraceIsNoLimit(t *testing.T) {
	const depth = 100_000
	var paths Paths
	side := sideOf(tracegen.Trace(tracegen.Chain(depth)...), &paths)
	steps, earlier := paths.all[len(paths.all)-1].Steps(3)
	if c := Diff(side, side); len(c.Kinds) != 1 || len(steps) != 3 || earlier != depth-3 {
		t.Errorf("%d kinds, and the deepest path has %d and %d steps", len(c.Kinds), earlier, len(steps))
	}
}
