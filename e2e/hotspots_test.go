package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/profilercli"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/jfrtest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

// timeUnder adds up the self times of the paths that lead through a span to a function.
func timeUnder(selfTimes map[string]time.Duration, span, function string) (sum time.Duration) {
	for path, self := range selfTimes {
		if _, below, isUnder := strings.Cut(path, "!"+span+" > "); isUnder && strings.Contains(below, function) {
			sum += self
		}
	}
	return sum
}

func callTreeOf(t *testing.T, input string) map[string]time.Duration {
	t.Helper()
	profile := filepath.Join(t.TempDir(), "profile.json.gz")
	program.Spanmark(t, "convert", input, "-o", profile)
	return profilercli.Load(t, profile).SelfTimes("All spans")
}

func TestTheProfilerShowsAGoFunctionUnderItsSpan(t *testing.T) {
	recording := filepath.Join(t.TempDir(), "convoy.spanmark")
	convoy := exec.Command("go", "run", "./examples/convoy", "-o", recording)
	convoy.Dir = testenv.Root()
	program.Run(t, convoy)

	const hot, waiter = "main.computePrice", "main.(*store).price"
	tree := callTreeOf(t, recording)
	if timeUnder(tree, "GET /import", hot) < 50*time.Millisecond || timeUnder(tree, "GET /item", hot) > 0 {
		t.Errorf("%s is not under GET /import alone: %v", hot, tree)
	}
	if timeUnder(tree, "waiting for sync.Mutex", waiter) < 100*time.Millisecond {
		t.Errorf("the waits do not go on into %s: %v", waiter, tree)
	}
	shown := program.Spanmark(t, "show", "--span", "GET /item", "--slowest", "1", recording).Stdout
	line := regexp.MustCompile(`\dm?s waiting for sync.Mutex at store.go:\d+, .*GET /import \(trace \w{4}…\)\n`)
	if !line.MatchString(shown) {
		t.Errorf("show does not name the holder:\n%s", shown)
	}
}

func TestJavaSamplesLieUnderTheirIntervals(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		dir := t.TempDir()
		recording := filepath.Join(dir, "hot.jfr")
		program.Run(t, j.command("javac", "-d", dir, filepath.Join("testdata", "jfr", "Hot.java")))
		program.Run(t, j.command("java", "-XX:StartFlightRecording=settings=profile,filename="+recording,
			"-cp", dir, "Hot"))

		const period = 10 * time.Millisecond // That of the settings named profile.
		var events int
		var weight time.Duration
		for _, s := range convertToSpans(t, recording) {
			for _, e := range s.Events().All() {
				if nanos, isSample := e.Attributes().Get(marker.KeySampleWeight); isSample {
					events++
					weight += time.Duration(nanos.Int())
				}
			}
		}
		samples := jfrtest.Counts(program.Run(t, j.command("jfr", "summary", recording)).Stdout)["jdk.ExecutionSample"]
		if weight != time.Duration(samples)*period || events >= samples {
			t.Errorf("%d samples became %d events that weigh %v", samples, events, weight)
		}

		tree := callTreeOf(t, recording)
		for span, method := range map[string]string{"Checkout": "Hot.hash", "Search": "Hot.rank"} {
			if under := timeUnder(tree, span, method); under == 0 || under != timeUnder(tree, "main", method) {
				t.Errorf("%s is not under %s alone: %v", method, span, tree)
			}
		}
	})
}
