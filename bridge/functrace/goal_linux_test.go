package functrace_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/spanmark/spanmark/bridge/functrace"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
)

var (
	outerFunc = functrace.Define("benchmark outer")
	leafFunc  = functrace.Define("benchmark leaf")
	sinkTime  time.Duration
)

//go:noinline
func tracedLeaf() { defer leafFunc.Enter().Leave() }

// BenchmarkGoalEnterLeave compares the thread's CPU time for a call of an empty
// traced function, with its defer, to that for one time.Since. An outermost call
// is measured apart, since it also takes a tracer and gives it back.
func BenchmarkGoalEnterLeave(*testing.B) {
	const n = 500_000
	perCall := func(loop func()) float64 { return float64(cpubench.Thread(loop)) / n }
	leaves := func() {
		for range n {
			tracedLeaf()
		}
	}
	origin := time.Now()
	results := cpubench.Interleave(21,
		cpubench.Case{Name: "time.Since", Run: func() float64 {
			return perCall(func() {
				for range n {
					sinkTime = time.Since(origin)
				}
			})
		}},
		cpubench.Case{Name: "nested", Run: func() float64 {
			defer outerFunc.Enter().Leave()
			return perCall(leaves)
		}},
		cpubench.Case{Name: "outermost", Run: func() float64 { return perCall(leaves) }},
	)
	for _, name := range []string{"nested", "outermost"} {
		cpubench.AtMost("Enter plus Leave, "+name+", to time.Since", results.Ratio(name, "time.Since"), 2.5,
			fmt.Sprintf("%.1f ns to %.1f ns, %.0f allocations",
				results.Cost(name), results.Cost("time.Since"), testing.AllocsPerRun(1000, tracedLeaf)))
	}
}
