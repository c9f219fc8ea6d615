package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

// The tests of keeping run one chain of services. Only pricing is in Python:
//
//	front ─▶ orders ─▶ pricing ─▶ stock
var chain = []string{"front", "orders", "pricing", "stock"}

// wholeRequest lists the spans of one request, as [outlineRequest] does.
var wholeRequest = []string{
	"> front serve",
	"front call > orders serve",
	"front serve > front call",
	"front serve > front step",
	"front serve > front step",
	"orders call > pricing serve",
	"orders serve > orders call",
	"orders serve > orders step",
	"orders serve > orders step",
	"pricing call > stock serve",
	"pricing serve > pricing call",
	"stock serve > stock step",
	"stock serve > stock step",
}

// pythonBatchDelay is what the Python SDK is set to. Its default is 5 s.
const pythonBatchDelay = 500 * time.Millisecond

// outlineRequest returns a sorted line for each span, with its parent.
func outlineRequest(trace jaeger.Trace) (lines []string) {
	names := map[string]string{}
	for _, s := range trace.Spans {
		names[s.SpanID] = trace.Service(s) + " " + s.OperationName
	}
	for _, s := range trace.Spans {
		lines = append(lines, strings.TrimSpace(names[s.Parent()]+" > "+names[s.SpanID]))
	}
	slices.Sort(lines)
	return lines
}

// reasonsOf returns why each service sent its span "serve". It is empty for one that was sampled.
func reasonsOf(trace jaeger.Trace) map[string]string {
	reasons := map[string]string{}
	for _, s := range jaeger.Named("serve", trace) {
		reasons[trace.Service(s)] = s.Tags.Get(marker.KeyKeptReason)
	}
	return reasons
}

// keptBy returns the reasons of a trace that one service kept, and the others sent on its notice.
func keptBy(service, reason string) map[string]string {
	reasons := map[string]string{}
	for _, name := range chain {
		reasons[name] = "notice"
	}
	reasons[service] = reason
	return reasons
}

// installPython returns an interpreter that has the SDK of examples/python.
func installPython(t *testing.T) string {
	venv := t.TempDir()
	program.Run(t, exec.Command(program.Find(t, "python3"), "-m", "venv", venv))
	python := filepath.Join(venv, "bin", "python")
	program.Run(t, inExample("python", python, "-m", "pip", "install", "--no-compile", "-r", "requirements.txt"))
	return python
}

// A fleet is the chain with its Jaeger.
type fleet struct {
	t      *testing.T
	python string
	jaeger *jaeger.Jaeger
	// ratio is the head sample, and slow has the thresholds. A service without one keeps nothing as slow.
	ratio float64
	slow  map[string]time.Duration

	addresses map[string]string
	services  map[string]*program.Process
}

func newFleet(t *testing.T, python string, ratio float64, slow map[string]time.Duration) *fleet {
	f := &fleet{
		t: t, python: python, jaeger: jaeger.Start(t), ratio: ratio, slow: slow,
		addresses: map[string]string{}, services: map[string]*program.Process{},
	}
	for _, name := range chain {
		f.addresses[name] = program.FreeAddr(t)
	}
	return f
}

// A keepCollector is a Collector with the URL of the notices that its senders follow.
type keepCollector struct {
	*collector.Collector
	notices string
}

// roomyRate is more traces a second than a test keeps, even if a busy machine makes many slow.
const roomyRate = "100"

// startCollector runs a shipped configuration that has a keep_server.
func (f *fleet) startCollector(file string, env ...string) keepCollector {
	address := program.FreeAddr(f.t)
	moved := fmt.Sprintf(`
exporters: {keep_server: {endpoint: %q}}
processors: {keep: {endpoints: [%q], per_second: %s}}`, address, "http://"+address, roomyRate)
	env = append(env, "JAEGER_ENDPOINT="+f.jaeger.GRPC)
	return keepCollector{f.startShipped(file, moved, env...), "http://" + address}
}

// startAgent runs keep-agent.yaml in front of a Collector.
func (f *fleet) startAgent(next keepCollector) keepCollector {
	agent := f.startShipped("keep-agent.yaml", "processors: {keep: {per_second: "+roomyRate+"}}",
		"COLLECTOR_ENDPOINT="+next.GRPC, "KEEP_ENDPOINT="+next.notices)
	return keepCollector{agent, next.notices}
}

func (f *fleet) startShipped(file, change string, env ...string) *collector.Collector {
	env = append(env, fmt.Sprint("SAMPLE_RATIO=", f.ratio), fmt.Sprint("KEEP_SLOW=", f.slow["pricing"]))
	return collector.Start(f.t, collector.Shipped(f.t, file, change), env...)
}

// start starts a service that sends to a Collector. A Go service follows its notices too.
func (f *fleet) start(name string, c keepCollector, env ...string) {
	var callees string
	if i := slices.Index(chain, name); i+1 < len(chain) {
		callees = "http://" + f.addresses[chain[i+1]]
	}
	cmd := exec.Command(program.Build(f.t, "e2e/internal/service"), "-name", name, "-listen", f.addresses[name],
		"-callees", callees, "-ratio", fmt.Sprint(f.ratio), "-slow", f.slow[name].String(), "-per-second", roomyRate)
	if name == "pricing" {
		script := filepath.Join(testenv.Root(), "e2e", "testdata", "keep", "service.py")
		cmd = exec.Command(f.python, script, name, f.addresses[name], f.addresses["stock"])
		// By default the SDK drops spans when its exporter is slow, or a Collector is down for 10 s.
		env = append(env, fmt.Sprint("OTEL_BSP_SCHEDULE_DELAY=", pythonBatchDelay.Milliseconds()),
			"OTEL_BSP_MAX_QUEUE_SIZE=20000", "OTEL_EXPORTER_OTLP_TIMEOUT=120")
	}
	cmd.Env = append(cmd.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL(), "SPANMARK_KEEP_ENDPOINT="+c.notices)
	cmd.Env = append(cmd.Env, env...)
	f.services[name] = program.Start(f.t, cmd)
	f.services[name].WaitOutput("listening")
}

// url returns that of a request to the chain. See e2e/internal/service for the query.
func (f *fleet) url(query string) string { return "http://" + f.addresses["front"] + "/?" + query }
