package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/profilercli"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// BenchmarkGoalFirefox sets spanmark convert beside profiler-cli load, on a raw
// profile of 56 MB with 213,137 markers. spanmark unpacks, reads and maps it, and
// writes a file of OTLP protobuf: once by the default rules, which is the goal,
// and once with --keep-all. profiler-cli also processes the samples, which
// spanmark skips; only its daemon is measured, not the commands that talk to it.
// Costs are the CPU time and the peak resident memory of the whole process, and
// each ratio is the median of three rounds.
func BenchmarkGoalFirefox(b *testing.B) {
	const viewer, byDefault, keepAll = "profiler-cli", "default", "keep-all"
	profile := testenv.Shared(b, "firefox/large.gecko-v34.json.gz")
	spanmark, out := program.Build(b, "cmd/spanmark"), filepath.Join(b.TempDir(), "out")

	memory := cpubench.Results{}
	measure := func(name string, run func() (time.Duration, int64)) cpubench.Case {
		return cpubench.Case{Name: name, Run: func() float64 {
			spent, peak := run()
			memory[name] = append(memory[name], float64(peak)/1e6)
			return spent.Seconds()
		}}
	}
	convert := func(flags ...string) func() (time.Duration, int64) {
		return func() (time.Duration, int64) {
			forgetPeakMemory(b)
			args := []string{"convert", profile, "--strict", "--to", "otlp-proto", "-o", out}
			cmd := exec.Command(spanmark, append(args, flags...)...)
			program.Run(b, cmd)
			return cpubench.Child(cmd.ProcessState)
		}
	}
	cpu := cpubench.Interleave(3,
		measure(viewer, func() (time.Duration, int64) { return profilercli.Load(b, profile).Finish() }),
		measure(byDefault, convert()),
		measure(keepAll, convert("--keep-all")))

	against := func(r cpubench.Results, unit string) string {
		return fmt.Sprintf("%.3g %s against %.3g %s", r.Cost(byDefault), unit, r.Cost(viewer), unit)
	}
	cpubench.AtLeast("Firefox profile to OTLP, speed against profiler-cli load",
		cpu.Ratio(viewer, byDefault), 3, against(cpu, "s"))
	cpubench.AtMost("Firefox profile to OTLP, peak memory against profiler-cli",
		memory.Ratio(byDefault, viewer), 0.5, against(memory, "MB"))
	cpubench.Figure("Firefox profile to OTLP with --keep-all",
		fmt.Sprintf("%.3g s, %.3g MB", cpu.Cost(keepAll), memory.Cost(keepAll)))
}
