package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// BenchmarkGoalDiff compares two inputs of a million spans, copies of the HotROD capture that differ
// in one query, and reports on one. The cost is the whole command's user and system time.
func BenchmarkGoalDiff(b *testing.B) {
	const n = 1_000_000
	capture := readOTLPLines(b, testenv.Shared(b, hotRODCapture))
	before := writeOTLPFrames(b, tracegen.Repeat(capture, n))
	for _, s := range spantest.Named(spantest.Spans(capture...), "SQL SELECT") {
		s.SetStartTimestamp(s.StartTimestamp() + (s.EndTimestamp()-s.StartTimestamp())/2)
	}
	after := writeOTLPFrames(b, tracegen.Repeat(capture, n))
	run := func(args ...string) cpubench.Case {
		return cpubench.Case{Name: args[0], Run: func() float64 {
			cmd := exec.Command(program.Build(b, "cmd/spanmark"), args...)
			program.Run(b, cmd)
			cpu, _ := cpubench.Child(cmd.ProcessState)
			return cpu.Seconds()
		}}
	}
	results := cpubench.Interleave(5, run("report", before), run("diff", before, after))
	cpubench.AtMost("A diff of two inputs of 1,000,000 spans / a report of one", results.Ratio("diff", "report"), 2.5,
		fmt.Sprintf("%.1f s and %.1f s", results.Cost("diff"), results.Cost("report")))
}
