package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
)

// BenchmarkGoalJFR sets spanmark convert to OTLP protobuf beside jfr print --json.
// The recording is fresh from the JDK on PATH, with its "profile" settings and
// 320,000 events of the program, a quarter of them with a stack. spanmark writes
// whole stacks; jfr prints five frames of each. See [besideTool] for the method.
func BenchmarkGoalJFR(b *testing.B) {
	j := jdkOnPath(b)
	recording := j.record(b, 80_000)
	cpu, memory := besideTool(b, func() *exec.Cmd { return j.command("jfr", "print", "--json", recording) }, recording)
	for _, name := range []string{byDefault, keepingAll} {
		cpu.atMost("JFR to OTLP, CPU against jfr print --json", name, 0.2)
	}
	cpubench.Figure("JFR to OTLP, peak memory, "+keepingAll, memory.detail(keepingAll))
}

// BenchmarkGoalXRay sets spanmark convert to OTLP protobuf beside llvm-xray convert
// to trace events. The FDR log is fresh from clang, with 1.6 million calls on four
// threads, and both name the functions. Most calls are so short that the default
// rules drop them; only with --keep-all does spanmark write as many as llvm-xray.
// See [besideTool] for the method.
func BenchmarkGoalXRay(b *testing.B) {
	binary := xrayBuild(b)
	log := xrayRun{mode: "fdr", config: "buffer_size=65536:buffer_max=1000", threads: 4, orders: 17_000}.log(b, binary)
	tool := func() *exec.Cmd {
		return llvmXRay(b, "convert", "--symbolize", "--instr_map", binary, "--output-format=trace_event", log)
	}
	cpu, memory := besideTool(b, tool, log, "--symbols", binary)
	for _, name := range []string{byDefault, keepingAll} {
		cpu.atMost("XRay to OTLP, CPU against llvm-xray", name, 0.333)
		memory.atMost("XRay to OTLP, peak memory against llvm-xray", name, 0.5)
	}
}

// The cases of [besideTool].
const (
	realTool   = "tool"
	byDefault  = "default rules"
	keepingAll = "--keep-all"
)

type toolCosts struct {
	cpubench.Results
	unit      string
	inputSize int64
}

func (c toolCosts) atMost(work, name string, goal float64) {
	cpubench.AtMost(work+", "+name, c.Ratio(name, realTool), goal, c.detail(name))
}

func (c toolCosts) detail(name string) string {
	return fmt.Sprintf("%.3g %s against %.3g %s, on %d MB",
		c.Cost(name), c.unit, c.Cost(realTool), c.unit, c.inputSize/1e6)
}

// besideTool runs a tool and spanmark convert in turn, for three rounds. All
// write to the null device. Costs are the CPU time and the peak resident memory
// of the whole process.
func besideTool(b *testing.B, tool func() *exec.Cmd, input string, flags ...string) (cpu, memory toolCosts) {
	b.Helper()
	info, err := os.Stat(input)
	if err != nil {
		b.Fatal(err)
	}
	spanmark := program.Build(b, "cmd/spanmark")
	convert := func(more ...string) func() *exec.Cmd {
		args := slices.Concat([]string{"convert", input, "--strict", "--to", "otlp-proto", "-o", "-"}, flags, more)
		return func() *exec.Cmd { return exec.Command(spanmark, args...) }
	}
	peaks := cpubench.Results{}
	measure := func(name string, command func() *exec.Cmd) cpubench.Case {
		return cpubench.Case{Name: name, Run: func() float64 {
			forgetPeakMemory(b)
			var stderr strings.Builder
			cmd := command()
			cmd.Stderr = &stderr
			if err := cmd.Run(); err != nil {
				b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
			}
			spent, peak := cpubench.Child(cmd.ProcessState)
			peaks[name] = append(peaks[name], float64(peak)/1e6)
			return spent.Seconds()
		}}
	}
	seconds := cpubench.Interleave(
		3,
		measure(realTool, tool),
		measure(byDefault, convert()),
		measure(keepingAll, convert("--keep-all")),
	)
	return toolCosts{seconds, "s", info.Size()}, toolCosts{peaks, "MB", info.Size()}
}

// forgetPeakMemory lowers this process's peak, at which a child's starts.
func forgetPeakMemory(b *testing.B) {
	b.Helper()
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		b.Logf("peak memory may be overstated: %v", err)
	}
}
