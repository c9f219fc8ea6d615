package e2e

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// A profileRun measures `spanmark convert` from one file to a gzipped profile.
type profileRun struct {
	input string
	peak  float64 // The most bytes of memory in any round.
}

func (r *profileRun) benchCase(b *testing.B, name string) cpubench.Case {
	spanmark, output := program.Build(b, "cmd/spanmark"), filepath.Join(b.TempDir(), "p.json.gz")
	return cpubench.Case{Name: name, Run: func() float64 {
		// A child's peak starts at its parent's, so this process forgets its own.
		debug.FreeOSMemory()
		if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
			b.Fatal(err)
		}
		cmd := exec.Command(spanmark, "convert", r.input, "-o", output)
		program.Run(b, cmd)
		cpu, peak := cpubench.Child(cmd.ProcessState)
		r.peak = max(r.peak, float64(peak))
		return cpu.Seconds()
	}}
}

func unmarshalFrames(b *testing.B, path string) (cpuSeconds float64) {
	data, err := os.ReadFile(path)
	if err != nil {
		b.Fatal(err)
	}
	return cpubench.Process(func() {
		for len(data) > 0 {
			end := 4 + binary.BigEndian.Uint32(data)
			if _, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data[4:end]); err != nil {
				b.Fatal(err)
			}
			data = data[end:]
		}
	}).Seconds()
}

// reportGrowth prints what ten times n spans cost, against what n log n allows.
func reportGrowth(work string, n float64, results cpubench.Results, small, large *profileRun) {
	allowed := math.Floor(100*math.Log(10*n)/math.Log(n)) / 10
	cpubench.AtMost(work+": CPU", results.Ratio("large", "small"), allowed,
		fmt.Sprintf("%.2f s and %.2f s", results.Cost("small"), results.Cost("large")))
	cpubench.AtMost(work+": memory", large.peak/small.peak, allowed,
		fmt.Sprintf("%.0f MB and %.0f MB", small.peak/1e6, large.peak/1e6))
}

// BenchmarkGoalProfile converts a million spans, copies of the HotROD capture
// as [tracegen.Repeat] makes them, from framed OTLP protobuf to a gzipped
// profile. The cost is the whole command's user and system time. It is compared
// with pdata's unmarshal of the same batches, which are already in memory and
// are dropped at once, and with the command on a tenth of the spans.
func BenchmarkGoalProfile(b *testing.B) {
	const n = 1_000_000
	capture := readOTLPLines(b, testenv.Shared(b, hotRODCapture))
	large := &profileRun{input: writeOTLPFrames(b, tracegen.Repeat(capture, n))}
	small := &profileRun{input: writeOTLPFrames(b, tracegen.Repeat(capture, n/10))}
	info, err := os.Stat(large.input)
	if err != nil {
		b.Fatal(err)
	}
	unmarshal := cpubench.Case{Name: "pdata", Run: func() float64 { return unmarshalFrames(b, large.input) }}
	results := cpubench.Interleave(3, unmarshal,
		large.benchCase(b, "large"), small.benchCase(b, "small"))

	cpubench.AtMost("1,000,000 spans to a profile: CPU over pdata's unmarshal", results.Ratio("large", "pdata"), 4,
		fmt.Sprintf("%.1f s and %.1f s", results.Cost("large"), results.Cost("pdata")))
	cpubench.AtMost("1,000,000 spans to a profile: memory over input", large.peak/float64(info.Size()), 3,
		fmt.Sprintf("%.0f MB and %.0f MB", large.peak/1e6, float64(info.Size())/1e6))
	reportGrowth("100,000 to 1,000,000 spans", n/10, results, small, large)
}

// BenchmarkGoalProfileShapes converts the two worst shapes of a trace, at
// 10,000 and at 100,000 spans, and measures the command as [BenchmarkGoalProfile] does.
func BenchmarkGoalProfileShapes(b *testing.B) {
	const n = 10_000
	for _, shape := range []struct {
		name  string
		spans func(int) []tracegen.Span
	}{
		{"a chain 10,000 to 100,000 deep", tracegen.Chain},
		{"10,000 to 100,000 overlapping siblings", tracegen.Siblings},
	} {
		run := func(n int) *profileRun {
			return &profileRun{input: writeOTLPFrames(b, func(yield func(ptrace.Traces) bool) {
				for batch := range slices.Chunk(shape.spans(n), 1000) {
					if !yield(tracegen.Trace(batch...)) {
						return
					}
				}
			})}
		}
		small, large := run(n), run(10*n)
		results := cpubench.Interleave(5, small.benchCase(b, "small"), large.benchCase(b, "large"))
		reportGrowth(shape.name, n, results, small, large)
	}
}
