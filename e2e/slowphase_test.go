package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func TestTheCollectorAndTheCommandGiveJaegerTheSameVerdicts(t *testing.T) {
	const spans = 12 * 7
	settings, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "slowphase", "collector.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	j, recording := jaeger.Start(t), filepath.Join(t.TempDir(), "search.spanmark")
	// With so long a wait, only shutdown releases the traces.
	const holdTraces = "processors: {slow_phase: {wait: 1h, max_hold: 1h}}"
	config := collector.Shipped(t, "jaeger.yaml", string(settings), holdTraces)
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+j.GRPC)
	program.Run(t, exec.Command(program.Build(t, "examples/slowphase"), "-o", recording, "-endpoint", c.URL()))
	c.WaitMetric(spans, "otelcol_processor_slow_phase_held")
	c.Stop()

	b := backend.Start(t)
	program.Spanmark(t, "send", "--budget", "search=50ms", "--phase-wait", "wait for *",
		"--endpoint", b.URL(), recording)
	want, got := map[string]int{}, map[string]int{}
	blamed := 0
	for _, s := range b.WaitSpans(spans) {
		want[s.Name()+"/"+s.Attr("spanmark.slow_phase")+"/"+s.Attr("spanmark.slow_phase.task")]++
		if s.Attr("spanmark.slow_phase") != "" {
			blamed++
		}
	}
	for _, s := range jaeger.Spans(j.WaitSpans(spans)...) {
		got[s.OperationName+"/"+s.Tags.Get("spanmark.slow_phase")+"/"+s.Tags.Get("spanmark.slow_phase.task")]++
	}
	if diff := gocmp.Diff(want, got); diff != "" || blamed < 6 {
		t.Errorf("%d verdicts, want one for each of 6 slow searches (-command +Collector):\n%s", blamed, diff)
	}
}

func TestSlowPhaseJoinsRequestsAndCountsItsVerdicts(t *testing.T) {
	b := backend.Start(t)
	c := collector.Start(t, `
processors:
  slow_phase: {wait: 100ms, budgets: [{name: "GET *", duration: 100ms}]}
exporters:
  otlp_grpc: {endpoint: "${env:BACKEND}", tls: {insecure: true}}
service:
  pipelines: {traces: {receivers: [otlp], processors: [slow_phase], exporters: [otlp_grpc]}}
`, "BACKEND="+b.GRPC)
	for _, s := range []tracegen.Span{
		{Service: "db", Name: "query", ID: 2, Parent: 1, Start: 10e6, End: 130e6},
		{Service: "web", Name: "GET /cart", ID: 1, End: 150e6},
	} {
		if err := c.Send(tracegen.Trace(s)); err != nil {
			t.Fatal(err)
		}
	}
	root := b.WaitSpans(2)[1]
	phase, seconds := root.Attr("spanmark.slow_phase"), root.Attr("spanmark.slow_phase.duration")
	if phase != "query" || seconds != "0.12" {
		t.Errorf("%s blames %q for %q s, want query for 0.12", root.Name(), phase, seconds)
	}
	c.WaitMetric(1, "otelcol_processor_slow_phase_verdicts", `budget="GET *"`, `phase="query"`)
	c.WaitMetric(2, "otelcol_processor_slow_phase_written")
}
