package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/formattest"
	"github.com/spanmark/spanmark/internal/format/jfr"
	"github.com/spanmark/spanmark/internal/format/jfr/jfrtest"
	"github.com/spanmark/spanmark/internal/testenv"
)

// A jdk is the folder that holds a JDK's programs.
type jdk string

func jdkOnPath(tb testing.TB) jdk {
	tb.Helper()
	return jdk(filepath.Dir(program.Find(tb, "jfr")))
}

// eachJDK runs a subtest with the JDK on PATH and with each in .tools/jdk*.
func eachJDK(t *testing.T, test func(*testing.T, jdk)) {
	t.Run("PATH", func(t *testing.T) { test(t, jdkOnPath(t)) })
	folders, err := filepath.Glob(filepath.Join(testenv.Root(), ".tools", "jdk*", "bin"))
	if err != nil {
		t.Fatal(err)
	}
	for _, bin := range folders {
		t.Run(filepath.Base(filepath.Dir(bin)), func(t *testing.T) { test(t, jdk(bin)) })
	}
}

func (j jdk) command(name string, args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(string(j), name), args...)
}

// record runs testdata/jfr/Workload.java and returns its recording.
func (j jdk) record(tb testing.TB, orders int) string {
	tb.Helper()
	dir := tb.TempDir()
	recording := filepath.Join(dir, "shop.jfr")
	program.Run(tb, j.command("javac", "-d", dir, filepath.Join("testdata", "jfr", "Workload.java")))
	java := j.command("java", "-Xmx64m", "-XX:+UseG1GC", "-cp", dir, "Workload", recording, strconv.Itoa(orders))
	java.Env = []string{"SHOP_TOKEN=" + jfrSecret}
	program.Run(tb, java)
	return recording
}

// jfrSecret is in the environment of the recorded program, and so in the recording.
const jfrSecret = "correct-horse-battery"

func TestJFRMatchesTheJDK(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		recording := j.record(t, 20)
		data, err := os.ReadFile(recording)
		if err != nil {
			t.Fatal(err)
		}
		var got formattest.Sink
		if err := jfr.Read(bytes.NewReader(data), format.DefaultOptions(), &got); err != nil {
			t.Fatal(err)
		}
		for _, w := range got.Warnings {
			if w.Damage {
				t.Errorf("warning: %v", w)
			}
		}
		printed := program.Run(t, j.command("jfr", "print", "--json", "--stack-depth", "8", recording)).Stdout
		jfrtest.Comparison{StackDepth: 8, Jitter: jfrtest.Jitter(data)}.Check(t, strings.NewReader(printed), got.Markers)

		want := jfrtest.Counts(program.Run(t, j.command("jfr", "summary", recording)).Stdout)
		counts := map[string]int{}
		for _, m := range got.Markers {
			counts[m.Schema.Type]++
		}
		if diff := cmp.Diff(want, counts); diff != "" {
			t.Errorf("events (-jfr summary +got):\n%s", diff)
		}
	})
}
