package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// instrumentQueue is testdata/instrumenttests as a module that requires spanmark.
func instrumentQueue(t *testing.T) instrumentModule {
	t.Helper()
	m := instrumentCopy(t, filepath.Join("testdata", "instrumenttests"))
	m.requireSpanmark(t, "example.com/queue")
	return m
}

// testOutcomes lists the spans of tests, and of the calls of Work, as "parent > name: outcome".
func testOutcomes(spans []spantest.Span) (outcomes []string) {
	names := map[pcommon.SpanID]string{}
	for _, s := range spans {
		names[s.SpanID()] = s.Name()
	}
	for _, s := range spans {
		name := strings.TrimPrefix(s.Name(), "example.com/queue.")
		if name != "Work" && s.Scope.Scope().Name() != "go test" {
			continue
		}
		outcome := "ended"
		if s.Attr(marker.KeyUnfinished) == "true" {
			outcome = "unfinished"
		} else if s.Status().Code() == ptrace.StatusCodeError {
			outcome = "failed"
		}
		outcomes = append(outcomes, names[s.ParentSpanID()]+" > "+name+": "+outcome)
	}
	slices.Sort(outcomes)
	return outcomes
}

// checkReportOfHangs returns an error unless the report says where both subtests of TestHangs stand.
func (m instrumentModule) checkReportOfHangs(t *testing.T) error {
	t.Helper()
	report := program.Try(t, m.command(program.Build(t, "cmd/spanmark"), "report", "spanmark-recordings"))
	for _, subtest := range []string{"in_parallel", "in_a_cleanup"} {
		row := `1 × TestHangs › TestHangs/` + subtest + ` .*\n +chan receive in queue.take, queue.go:18\n`
		if !regexp.MustCompile(row).MatchString(report.Stdout) {
			return fmt.Errorf("no row for %s in %+v", subtest, report)
		}
	}
	return nil
}

// signalWhenHung signals the test binary that go test has started, once both subtests hang.
func (m instrumentModule) signalWhenHung(t *testing.T, goTest *program.Process, signal os.Signal) {
	t.Helper()
	goTest.WaitOutput(" waits\n")
	digits := regexp.MustCompile(`process (\d+) waits`).FindStringSubmatch(goTest.Output())[1]
	pid, _ := strconv.Atoi(digits)
	binary, err := os.FindProcess(pid)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := binary.Signal(signal); err != nil {
			t.Error(err)
		}
	}()
	program.Eventually(t, func() error { return m.checkReportOfHangs(t) })
}

func TestHungTestIsUnfinishedWithItsCalls(t *testing.T) {
	m := instrumentQueue(t)
	// This fills the build cache, so that no wait below includes a long build.
	program.Run(t, m.instrument(t, "--", "go", "test", "-c"))
	for _, death := range []struct {
		name, timeout string
		signal        os.Signal
		// crashes is the number of spans that carry the runtime's report.
		crashes int
	}{
		{"timeout", "5s", nil, 1},
		{"SIGQUIT", "5m", syscall.SIGQUIT, 1},
		{"SIGKILL", "5m", syscall.SIGKILL, 0},
	} {
		t.Run(death.name, func(t *testing.T) {
			if err := os.RemoveAll(filepath.Join(string(m), "spanmark-recordings")); err != nil {
				t.Fatal(err)
			}
			cmd := m.instrument(t, "--", "go", "test", "-v", "-parallel=2", "-timeout="+death.timeout)
			// These are meant for the program's own spans.
			cmd.Env = append(os.Environ(), "OTEL_TRACES_SAMPLER=always_off", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT=8")
			goTest := program.Start(t, cmd)
			if death.signal != nil {
				m.signalWhenHung(t, goTest, death.signal)
			}
			goTest.Wait()

			if err := m.checkReportOfHangs(t); err != nil {
				t.Error(err)
			}
			spans := m.recording(t)
			want := []string{
				" > TestEndsAfterRecovering: failed",
				" > TestEndsWell: ended",
				" > TestHangs: unfinished",
				" > TestWaitsForItsTurn: ended",
				"TestEndsWell > TestEndsWell/with/slash: ended",
				"TestEndsWell/with/slash > Work: ended",
				"TestHangs > TestHangs/in_a_cleanup: ended",
				"TestHangs > TestHangs/in_a_cleanup: unfinished",
				"TestHangs > TestHangs/in_parallel: unfinished",
				"TestHangs/in_a_cleanup > Work: ended",
				"TestWaitsForItsTurn > Work: ended",
			}
			if diff := cmp.Diff(want, testOutcomes(spans)); diff != "" {
				t.Fatalf("(-want +got):\n%s", diff)
			}
			stack := spantest.Named(spans, "TestHangs/in_parallel")[0].Attr(marker.KeyStack)
			calls := regexp.MustCompile(`(?s)queue\.take.*queue\.Drain.*queue\.TestHangs\.func1.*queue_test\.go:37`)
			if !calls.MatchString(stack) {
				t.Errorf("got the stack:\n%s", stack)
			}
			if got := len(spantest.Named(spans, "crash")); got != death.crashes {
				t.Errorf("got %d spans of a crash", got)
			}
		})
	}
}

func TestPanicGoesOnItsTestAndPrintsOneGoroutine(t *testing.T) {
	m := instrumentQueue(t)
	cmd := m.instrument(t, "--", "go", "test", "-run=Panics")
	cmd.Env = append(os.Environ(), "GOTRACEBACK=")
	got := program.Try(t, cmd)
	if n := strings.Count(got.Stdout, "\ngoroutine "); got.Code == 0 || n != 1 {
		t.Errorf("%d goroutines in %+v", n, got)
	}
	report := program.Run(t, m.command(program.Build(t, "cmd/spanmark"), "report", "spanmark-recordings")).Stdout
	crash := regexp.MustCompile(`panic: boom\n +in .*external_test.go:6\n +TestPanics › TestPanics/inside `)
	if !crash.MatchString(report) {
		t.Errorf("got the report:\n%s", report)
	}
}
