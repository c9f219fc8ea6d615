package e2e

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jfr"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/jfrtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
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
		comparison := jfrtest.Comparison{StackDepth: 8, Jitter: jfrtest.Jitter(data)}
		comparison.Check(t, strings.NewReader(printed), got.Markers)

		spans := convertToSpans(t, recording, "--keep-all")
		want := jfrtest.Counts(program.Run(t, j.command("jfr", "summary", recording)).Stdout)
		if diff := cmp.Diff(want, countMarkerTypes(spans)); diff != "" {
			t.Errorf("spans and events by type (-jfr summary +got):\n%s", diff)
		}
		checkJFROrders(t, spans, want["shop.Order"])
		checkJFRLoaders(t, spans)
	})
}

// checkJFROrders checks that each order holds its three stages, and that each of
// those past the twentieth has a virtual thread to itself.
func checkJFROrders(t *testing.T, spans []spantest.Span, orders int) {
	t.Helper()
	stages, threads := map[pcommon.SpanID]int{}, map[string]bool{}
	for _, s := range spantest.Named(spans, "Stage") {
		stages[s.ParentSpanID()]++
	}
	for _, s := range spantest.Named(spans, "Order") {
		threads[s.Attr("thread.id")] = true
		if stages[s.SpanID()] != 3 {
			t.Errorf("order %s has %d stages, want 3", s.Attr("number"), stages[s.SpanID()])
		}
	}
	if want := 1 + orders - 20; len(threads) != want {
		t.Errorf("orders are on threads %v, want %d threads", threads, want)
	}
}

func checkJFRLoaders(t *testing.T, spans []spantest.Span) {
	t.Helper()
	loaders, platform := map[string]string{}, ""
	for _, s := range spans {
		for _, e := range s.Events().All() {
			if spantest.Attr(e.Attributes(), "classLoader.name") == "platform" {
				platform = spantest.Attr(e.Attributes(), "classLoader.id")
			}
		}
		if s.Attr("loadedClass") == "Workload$Plugin" &&
			s.Attr("definingClassLoader.type") == "java.net.URLClassLoader" {
			parent := s.Attr("definingClassLoader.parent.id")
			loaders[s.Attr("definingClassLoader.id")] = s.Attr("definingClassLoader.name") + " under " + parent
		}
	}
	named, unnamed := "tenant under "+platform, " under "+platform
	if diff := cmp.Diff([]string{unnamed, unnamed, named, named}, slices.Sorted(maps.Values(loaders))); diff != "" {
		t.Errorf("loaders of the plugin (-want +got):\n%s", diff)
	}
}

func TestJFRInJaegerAndProfiler(t *testing.T) {
	recording := jdkOnPath(t).record(t, 20)
	traces, profile := sendAndLoad(t, recording)

	if services := profile.Services(); !slices.Equal(services, []string{"Workload"}) {
		t.Errorf("the profile has the services %v", services)
	}
	orders, _ := profile.Markers("--search", "Zoë")
	if len(orders) != 13 || !orders[0].HasStack {
		t.Errorf("the profile finds %d orders by their customer, want 13, with stacks", len(orders))
	}
	for name, tag := range map[string]string{
		"lock java.lang.Object":  "previousOwner.name",
		"File Write":             "file.path",
		"Socket Write 127.0.0.1": "network.peer.port",
		"GC G1Full":              "cause",
	} {
		if found := jaeger.Named(name, traces...); len(found) == 0 || found[0].Tags.Get(tag) == "" {
			t.Errorf("Jaeger has no span %q with %s", name, tag)
		}
	}
	var gcTime time.Duration
	for path, self := range profile.SelfTimes("All spans") {
		if strings.HasSuffix(path, "!GC G1New > Workload!GC Pause > Workload!ObjCopy") {
			gcTime += self
		}
	}
	if gcTime == 0 {
		t.Error("the call tree has no copying under a young collection's pause")
	}
	for _, keepAll := range []bool{false, true} {
		keepFlag := "--keep-all=" + strconv.FormatBool(keepAll)
		out := program.Spanmark(t, "convert", recording, "--to", "otlp-json", "-o", "-", keepFlag)
		if shown := strings.Contains(out.Stdout, jfrSecret); shown != keepAll {
			t.Errorf("--keep-all=%v: the environment is in the output: %v", keepAll, shown)
		}
	}
}
