package e2e

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pmetric"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

func readFromRepository(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), name))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// buildWithSpanMetrics builds the manifest with the three components that the docs name, in the release of the others.
func buildWithSpanMetrics(t *testing.T) (binary string) {
	const core, contrib = "go.opentelemetry.io/collector", "github.com/open-telemetry/opentelemetry-collector-contrib"
	manifest := string(readFromRepository(t, "collector-config/manifest.yaml"))
	_, rest, _ := strings.Cut(manifest, "/otlpreceiver ")
	version, _, _ := strings.Cut(rest, "\n")
	entry := func(module string) string { return fmt.Sprintf("  - gomod: %s %s\n", module, version) }
	manifest = strings.NewReplacer(
		"name: spanmark-collector", "name: metrics-collector",
		"\nprocessors:\n", "\nprocessors:\n"+entry(contrib+"/processor/filterprocessor"),
		"\nconnectors:\n", "\nconnectors:\n"+entry(core+"/connector/forwardconnector")+
			entry(contrib+"/connector/spanmetricsconnector"),
	).Replace(manifest)
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	if err := os.WriteFile(path, []byte(manifest), 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command(program.Find(t, "builder"), "--config", path)
	build.Dir = testenv.Root()
	program.Run(t, build)
	return filepath.Join(testenv.Root(), "dist", "metrics-collector")
}

// countCalls returns the URL of a backend for metrics, which keeps the latest sum of the calls.
func countCalls(t *testing.T, calls *atomic.Int64) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		metrics, err := decodeMetrics(r.Body)
		if err != nil {
			t.Error(err)
			return
		}
		var sum int64
		for _, resource := range metrics.ResourceMetrics().All() {
			for _, metric := range resource.ScopeMetrics().At(0).Metrics().All() {
				if metric.Type() != pmetric.MetricTypeSum {
					continue
				}
				for _, point := range metric.Sum().DataPoints().All() {
					sum += point.IntValue()
				}
			}
		}
		calls.Store(sum)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func decodeMetrics(body io.Reader) (pmetric.Metrics, error) {
	unpacked, err := gzip.NewReader(body)
	if err != nil {
		return pmetric.Metrics{}, err
	}
	request, err := io.ReadAll(unpacked)
	if err != nil {
		return pmetric.Metrics{}, err
	}
	return new(pmetric.ProtoUnmarshaler).UnmarshalMetrics(request)
}

func TestTheDocumentedSpanMetricsCountOnlyTheHeadSample(t *testing.T) {
	_, section, _ := strings.Cut(string(readFromRepository(t, "docs/keeping.md")), "## Span metrics")
	_, rest, _ := strings.Cut(section, "```yaml\n")
	documented, _, _ := strings.Cut(rest, "```")
	notices, spans := program.FreeAddr(t), backend.Start(t)
	var calls atomic.Int64
	c := collector.StartBinary(t, buildWithSpanMetrics(t), collector.Shipped(t, "keep.yaml", documented, fmt.Sprintf(`
exporters: {keep_server: {endpoint: %q}}
connectors: {span_metrics: {metrics_flush_interval: 200ms}}
processors: {keep: {endpoints: [%q]}}`, notices, "http://"+notices)),
		"JAEGER_ENDPOINT="+spans.GRPC, "METRICS_ENDPOINT="+countCalls(t, &calls), "SAMPLE_RATIO=0.25")

	// Each request fails, and so is kept unless it is sampled.
	const requests, spansInEach = 60, 3
	address := program.FreeAddr(t)
	cmd := exec.Command(program.Build(t, "e2e/internal/service"),
		"-listen", address, "-ratio", "0.25", "-per-second", roomyRate)
	cmd.Env = append(cmd.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL(), "SPANMARK_KEEP_ENDPOINT=http://"+notices)
	program.Start(t, cmd).WaitOutput("listening")
	for range requests {
		answer, err := http.Get("http://" + address + "/?fail=service")
		if err != nil {
			t.Fatal(err)
		}
		_ = answer.Body.Close()
	}

	var sampled int64
	for _, s := range spans.WaitSpans(requests * spansInEach) {
		if s.Attr(marker.KeyKeptReason) == "" {
			sampled++
		}
	}
	time.Sleep(2 * time.Second) // The metrics are sent several times meanwhile.
	if got := calls.Load(); got != sampled || sampled == 0 || sampled == requests*spansInEach {
		t.Errorf("the metrics count %d calls, and %d of %d spans were sampled", got, sampled, requests*spansInEach)
	}
}
