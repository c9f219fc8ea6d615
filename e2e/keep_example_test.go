package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/inputtest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

func TestTheKeepExampleShowsItsSlowRequestsWhole(t *testing.T) {
	path := filepath.Join(t.TempDir(), "kept.jsonl")
	example := exec.Command(program.Build(t, "examples/keep"), "-collector", collector.Binary(t), "-o", path)
	example.Dir = testenv.Root()
	shown := program.Run(t, example).Stdout

	// A busy machine can make more of them slow.
	traces := strings.Count(shown, "Trace ")
	if traces < 3 || strings.Count(shown, " · 8 spans") != traces || strings.Count(shown, "waiting for a lock") < 1 {
		t.Errorf("want three traces of eight spans:\n%s", shown)
	}
	if spans := len(inputtest.Spans(t, path)); spans > 3000*8/20 {
		t.Errorf("the Collector got %d spans, want about a hundredth of all", spans)
	}
}
