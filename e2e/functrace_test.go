package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

// An instrumentModule is the folder of a copy of a Go module.
type instrumentModule string

func instrumentCopy(t *testing.T, from string) instrumentModule {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "it's a module")
	if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
		t.Fatal(err)
	}
	return instrumentModule(dir)
}

// instrumentShop is testdata/instrument as a module that requires spanmark.
func instrumentShop(t *testing.T) instrumentModule {
	t.Helper()
	m := instrumentCopy(t, filepath.Join("testdata", "instrument"))
	m.requireSpanmark(t, "example.com/shop")
	return m
}

// requireSpanmark gives the module this checkout, with the requirements of a module that uses it with otelhttp.
func (m instrumentModule) requireSpanmark(t *testing.T, path string) {
	t.Helper()
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(testenv.Root(), "bridge", "instrumentationtest", name))
		if err == nil {
			err = os.WriteFile(filepath.Join(string(m), name), text, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	program.Run(t, m.command("go", "mod", "edit", "-module", path, "-droprequire", path,
		"-require", "github.com/spanmark/spanmark@v0.0.0", "-replace", "github.com/spanmark/spanmark="+testenv.Root()))
}

func (m instrumentModule) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = string(m)
	return cmd
}

func (m instrumentModule) instrument(t *testing.T, args ...string) *exec.Cmd {
	return m.command(program.Build(t, "cmd/spanmark"), append([]string{"instrument"}, args...)...)
}

// recording reads the only recording that was left.
func (m instrumentModule) recording(t *testing.T) []spantest.Span {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(string(m), "spanmark-recordings", "*.spanmark"))
	if len(paths) != 1 {
		t.Fatalf("got the recordings %q", paths)
	}
	return inputtest.Spans(t, paths[0])
}

// functraceCalls lists "parent > span" for the trace that has a span of this name.
func functraceCalls(t *testing.T, j *jaeger.Jaeger, name string, spans int) (calls []string) {
	t.Helper()
	program.Eventually(t, func() error {
		if len(jaeger.Named(name, j.Traces()...)) == 0 {
			return fmt.Errorf("no span %q", name)
		}
		return nil
	})
	trace := j.WaitTrace(jaeger.Named(name, j.Traces()...)[0].TraceID, spans)
	names := map[string]string{}
	for _, s := range trace.Spans {
		names[s.SpanID] = s.OperationName
	}
	for _, s := range trace.Spans {
		// On a busy machine even this call can pass the threshold.
		if s.Parent() != "" && s.OperationName != "round" {
			calls = append(calls, names[s.Parent()]+" > "+s.OperationName)
		}
	}
	if warnings := jaeger.Warnings(trace); len(warnings) > 0 {
		t.Error(warnings)
	}
	slices.Sort(calls)
	return calls
}

func TestJaegerShowsTheFunctionsInASlowHandler(t *testing.T) {
	j := jaeger.Start(t)
	example := program.Build(t, "examples/functrace")
	program.Run(t, exec.Command(example, "-o", filepath.Join(t.TempDir(), "x.spanmark"), "-endpoint", j.URL()))
	want := slices.Concat([]string{"GET /cart > handleCart"},
		slices.Repeat([]string{"handleCart > priceItem"}, 3), slices.Repeat([]string{"priceItem > fetchRate"}, 3))
	if diff := cmp.Diff(want, functraceCalls(t, j, "GET /cart", 8)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestInstrumentBindsContextsAndRequests(t *testing.T) {
	j, m := jaeger.Start(t), instrumentShop(t)
	cmd := m.instrument(t, "--", "go", "run", "shop/main.go", "serve")
	cmd.Env = append(os.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+j.URL())
	program.Run(t, cmd)
	want := []string{
		"GET > main.handle", "GET > query", "main.handle > main.wait", "main.load > main.wait", "query > main.load",
	}
	if diff := cmp.Diff(want, functraceCalls(t, j, "query", 6)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := len(spantest.Named(m.recording(t), "main.load")); got != 1 {
		t.Errorf("the recording has main.load %d times", got)
	}
}

// waitForTotals waits until the recordings of a running program have the totals of these functions.
func (m instrumentModule) waitForTotals(t *testing.T, functions ...string) {
	t.Helper()
	spanmark := program.Build(t, "cmd/spanmark")
	program.Eventually(t, func() error {
		got := program.Try(t, m.command(spanmark, "convert", "spanmark-recordings", "--to", "otlp-json", "-o", "-"))
		for _, name := range functions {
			if !strings.Contains(got.Stdout, `{"stringValue":"`+name+`"}`) {
				return fmt.Errorf("no totals of %s yet: %s", name, got.Stderr)
			}
		}
		return nil
	})
}

func TestInstrumentedProgramLeavesARecordingHoweverItEnds(t *testing.T) {
	m := instrumentShop(t)
	program.Run(t, m.instrument(t, "--", "go", "build", "-ldflags", "-X main.version=v7", "-o", "shop.exe", "./shop"))
	const fib = "example.com/shop/price.Fib"
	for how, code := range map[string]int{"return": 0, "exit": 1, "panic": 2, "panic elsewhere": 2, "hang": -1} {
		t.Run(how, func(t *testing.T) {
			run := instrumentModule(t.TempDir())
			cmd := run.command(filepath.Join(string(m), "shop.exe"), how)
			if how == "hang" {
				p := program.Start(t, cmd)
				p.WaitOutput("v7 55")
				run.waitForTotals(t, "main.main", "main.end", "main.wait", fib)
				p.Kill()
			} else if got := program.Try(t, cmd); got.Code != code || got.Stdout != "v7 55\n" {
				t.Fatalf("got %+v", got)
			}
			spans := run.recording(t)
			calls := recordingtest.Calls(spans)
			if calls["main.main > "+fib] != "1" || calls[fib+" > "+fib] != "176" ||
				calls["main.main > main.end"] != "1" {
				t.Errorf("got the calls %v", calls)
			}
			mainEnds := how != "hang" && how != "panic elsewhere"
			waits, mains := spantest.Named(spans, "main.wait"), spantest.Named(spans, "main.main")
			if len(waits) != 1 || mainEnds && len(mains) != 1 {
				t.Error("a slow call is missing")
			}
		})
	}
}

func TestInstrumentTracesOnlyTheChosenPackagesOfATest(t *testing.T) {
	m := instrumentShop(t)
	program.Run(t, m.instrument(t, "--pkg", "./price", "--", "go", "test", "./..."))
	calls := recordingtest.Calls(m.recording(t))
	if calls[" > example.com/shop/price.(*List).All.func1"] != "1" || calls[" > example.com/shop/price.note"] != "1" {
		t.Errorf("got the calls %v", calls)
	}
}

func TestInstrumentSaysWhatItCannotDo(t *testing.T) {
	bare := instrumentCopy(t, filepath.Join("testdata", "instrument", "price"))
	program.Run(t, bare.command("go", "mod", "init", "example.com/price"))
	shop := instrumentShop(t)
	withGoflags := shop.instrument(t, "--", "go", "test", "./price")
	withGoflags.Env = append(os.Environ(), "GOFLAGS=-cover")
	for want, cmd := range map[string]*exec.Cmd{
		"run: go get github.com/spanmark/spanmark/bridge/functrace/auto": bare.instrument(t, "--", "go", "test"),

		"go mod init":             instrumentModule(t.TempDir()).instrument(t, "--", "go", "run", "."),
		"-coverprofile cannot":    shop.instrument(t, "--", "go", "test", "-coverprofile=c", "./price"),
		"GOFLAGS: -cover cannot":  withGoflags,
		"--pkg ./nowhere":         shop.instrument(t, "--pkg", "./nowhere", "--", "go", "build", "./shop"),
		"in the standard library": shop.instrument(t, "--pkg", "fmt", "--", "go", "build", "./shop"),
		"is in the module cache": shop.instrument(t, "--pkg", "github.com/felixge/httpsnoop",
			"--", "go", "build", "./shop"),
		"packages that the build ": shop.instrument(t, "--pkg", "./shop", "--", "go", "build", "./price"),
	} {
		if got := program.Try(t, cmd); got.Code == 0 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v: want %q, got %+v", cmd.Args[1:], want, got)
		}
	}
}

func TestInstrumentedThirdPartyPackagePassesItsTests(t *testing.T) {
	const path = "github.com/ianlancetaylor/demangle"
	root := instrumentModule(testenv.Root())
	m := instrumentCopy(t, strings.TrimSpace(program.Run(t, root.command("go", "list", "-f", "{{.Dir}}", path)).Stdout))
	m.requireSpanmark(t, path)
	program.Run(t, m.instrument(t, "--threshold", "10ms", "--", "go", "test", "."))
	calls := recordingtest.Calls(m.recording(t))
	if len(calls) < 500 || calls[path+".ToString > "+path+".ToAST"] == "" {
		t.Errorf("got %d pairs of caller and callee", len(calls))
	}
}
