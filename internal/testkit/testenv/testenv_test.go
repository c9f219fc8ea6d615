package testenv

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// A spy stands in for a test, and notes how that test ended.
type spy struct {
	testing.TB
	outcome string
}

func (s *spy) Skipf(string, ...any)  { s.stop("skipped") }
func (s *spy) Fatalf(string, ...any) { s.stop("failed") }

func (s *spy) stop(outcome string) {
	s.outcome = outcome
	runtime.Goexit()
}

// outcomeOf returns "passed", "skipped" or "failed".
func outcomeOf(t *testing.T, test func(testing.TB)) string {
	s := &spy{TB: t, outcome: "passed"}
	done := make(chan struct{})
	go func() {
		defer close(done)
		test(s)
	}()
	<-done
	return s.outcome
}

func TestCapturesAreRequiredOnlyWhereTheSharedFolderExists(t *testing.T) {
	full := t.TempDir()
	capture := filepath.Join(full, "data", "otel", "a.json")
	if err := os.MkdirAll(filepath.Dir(capture), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(capture, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	cases := []struct{ name, shared, capture, want string }{
		{"no folder", filepath.Join(t.TempDir(), "shared"), "otel/a.json", "skipped"},
		{"an empty folder", t.TempDir(), "otel/a.json", "failed"},
		{"a folder without the capture", full, "otel/b.json", "failed"},
		{"a folder with the capture", full, "otel/a.json", "passed"},
	}
	for _, ci := range []string{"", "true"} {
		t.Setenv("CI", ci)
		for _, c := range cases {
			var path string
			got := outcomeOf(t, func(tb testing.TB) { path = findCapture(tb, c.shared, c.capture) })
			if got != c.want {
				t.Errorf("with CI=%q and %s, the test %s; want %s", ci, c.name, got, c.want)
			}
			if got == "passed" && path != capture {
				t.Errorf("found %s, want %s", path, capture)
			}
		}
	}
}

func TestAMissingProgramFailsOnlyInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		got := outcomeOf(t, func(tb testing.TB) { Missing(tb, "the program jaeger") })
		if got != want {
			t.Errorf("with CI=%q, the test %s; want %s", ci, got, want)
		}
	}
}
