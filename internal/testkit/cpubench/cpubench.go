// Package cpubench compares the CPU time of several ways to do one job. The
// cases take turns within each round and a ratio is the median over rounds, so
// that a change in the machine's speed touches all cases alike.
//
// Benchmarks that use it are named BenchmarkGoal..., and `make bench` runs each
// of them once.
package cpubench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
)

// A Case is one way to do the job.
type Case struct {
	Name string
	// Run does one round and returns its cost, in a unit that all cases share.
	Run func() float64
}

// Results holds each case's cost in each round.
type Results map[string][]float64

// Interleave runs every case once a round, with a collection before each. The order changes
// from round to round, so that no case always pays for the memory that one other leaves.
func Interleave(rounds int, cases ...Case) Results {
	r := Results{}
	random := rand.New(rand.NewPCG(1, 1))
	for range rounds {
		for _, i := range random.Perm(len(cases)) {
			c := cases[i]
			runtime.GC()
			r[c.Name] = append(r[c.Name], c.Run())
		}
	}
	return r
}

// Cost returns the median cost of a case.
func (r Results) Cost(name string) float64 { return median(r[name]) }

// Ratio returns the median over rounds of a's cost divided by b's.
func (r Results) Ratio(a, b string) float64 {
	ratios := make([]float64, len(r[a]))
	for i := range ratios {
		ratios[i] = r[a][i] / r[b][i]
	}
	return median(ratios)
}

// Less returns the results with one case's cost in each round taken off all others.
func (r Results) Less(name string) Results {
	less := Results{}
	for other, costs := range r {
		for i, cost := range costs {
			less[other] = append(less[other], cost-r[name][i])
		}
	}
	return less
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// AtMost prints a row for a ratio that should not exceed goal.
func AtMost(work string, ratio, goal float64, detail string) {
	row(work, ratio, "<=", goal, ratio <= goal, detail)
}

// AtLeast prints a row for a ratio that should reach goal.
func AtLeast(work string, ratio, goal float64, detail string) {
	row(work, ratio, ">=", goal, ratio >= goal, detail)
}

// Figure prints a row that has no goal.
func Figure(work, detail string) {
	fmt.Printf("  %-60s %27s  %s\n", work, "", detail)
}

func row(work string, ratio float64, relation string, goal float64, met bool, detail string) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	fmt.Printf("  %-60s %7.2fx  %s %-6g %-7s  %s\n", work, ratio, relation, goal, verdict, detail)
}
