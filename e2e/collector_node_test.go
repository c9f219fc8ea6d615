package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

func TestTheNodeExampleReachesJaegerMapped(t *testing.T) {
	npmPath, nodePath := program.Find(t, "npm"), program.Find(t, "node")
	npm := func(env string, args ...string) string {
		cmd := exec.Command(npmPath, args...)
		cmd.Dir = filepath.Join(testenv.Root(), "examples", "node")
		searchPath := filepath.Dir(nodePath) + string(os.PathListSeparator) + os.Getenv("PATH")
		cmd.Env = append(cmd.Environ(), "PATH="+searchPath, env)
		return program.Run(t, cmd).Stdout
	}
	j := jaeger.Start(t)
	c := collector.Start(t, collector.Shipped(t, "jaeger.yaml"), "JAEGER_ENDPOINT="+j.GRPC)
	endpoint := "OTEL_EXPORTER_OTLP_ENDPOINT=" + c.URL()
	npm(endpoint, "ci", "--no-audit", "--no-fund")
	npm(endpoint, "run", "check")
	_, id, _ := strings.Cut(npm(endpoint, "start"), "sent trace ")

	trace := j.WaitTrace(strings.TrimSpace(id), 6)
	names := map[string]string{}
	for _, s := range trace.Spans {
		names[s.SpanID] = s.OperationName
	}
	var got []string
	for _, s := range trace.Spans {
		parts := []string{
			names[s.Parent()], ">", s.OperationName, s.Tags.Get("amount"),
			s.Tags.Get("accepted"), s.Tags.Get("marker.phase"),
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(append(parts, s.Events()...), " ")), " "))
	}
	slices.Sort(got)
	want := []string{
		"> import orders",
		"import orders > parse",
		"import orders > upload 10 true",
		"import orders > upload 20 true",
		"import orders > upload 30 true",
		"parse > validate bad line",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
	if warnings := jaeger.Warnings(trace); warnings != nil {
		t.Errorf("Jaeger warns: %q", warnings)
	}
}
