package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

const eagerSidecar = "receivers: {recording: {poll_interval: 20ms, settle: 20ms}}"

// The program doomed delivers some spans itself, and leaves the others in its recording.
const doomedDelivers, doomedLeaves = 100, 42

func startDoomed(t *testing.T, service, recordings string, b *backend.Backend) *program.Process {
	t.Helper()
	cmd := exec.Command(program.Build(t, "e2e/internal/doomed"), recordings)
	cmd.Env = append(cmd.Environ(), "OTEL_SERVICE_NAME="+service, "OTEL_EXPORTER_OTLP_ENDPOINT="+b.URL())
	p := program.Start(t, cmd)
	p.WaitOutput("waiting")
	return p
}

func TestTheSidecarSendsWhatAKilledProcessLeft(t *testing.T) {
	b, recordings, state := backend.Start(t), t.TempDir(), t.TempDir()
	startSidecar := func() *collector.Collector {
		config := collector.Shipped(t, "sidecar.yaml", eagerSidecar)
		return collector.Start(t, config, "RECORDING_DIR="+recordings, "STATE_DIR="+state, "JAEGER_ENDPOINT="+b.GRPC)
	}
	expect := func(when string, dead ...string) {
		t.Helper()
		want := map[string]int{
			"one delivered": 50, "one delivered query": 50, "two delivered": 50, "two delivered query": 50,
		}
		for _, service := range dead {
			want[service+" undelivered"], want[service+" undelivered query"] = 20, 20
			want[service+" hung, unfinished"], want[service+" hung query, unfinished"] = 1, 1
		}
		if diff := cmp.Diff(want, countSidecarSpans(t, b.Spans())); diff != "" {
			t.Fatalf("%s, spans (-want +got):\n%s", when, diff)
		}
	}
	const filesRead = "otelcol_receiver_recording_files_read"

	one, two := startDoomed(t, "one", recordings, b), startDoomed(t, "two", recordings, b)
	sidecar := startSidecar()
	sidecar.WaitMetric(2, "otelcol_receiver_recording_files_held", `state="live"`)
	expect("while both run")

	one.Kill()
	sidecar.WaitMetric(1, filesRead, `outcome="sent"`)
	expect("after one was killed", "one")

	// The sidecar dies in turn, while it holds spans that it cannot deliver.
	b.Stop()
	two.Kill()
	sidecar.WaitOutput("will try again")
	sidecar.Kill()
	b.Restart()
	sidecar = startSidecar()
	sidecar.WaitMetric(1, filesRead, `outcome="sent"`)
	b.WaitSpans(2 * 142)
	sidecar.Stop()
	expect("after the sidecar's restart", "one", "two")
}

func TestTheSidecarMakesALastPass(t *testing.T) {
	// Only the last pass can find the recording ended, and it has time to spare.
	const patient = "receivers: {recording: {poll_interval: 1h, settle: 1h, shutdown_timeout: 1m}}"
	for name, endsFirst := range map[string]bool{"the program ends first": true, "the signal comes first": false} {
		t.Run(name, func(t *testing.T) {
			b, recordings := backend.Start(t), t.TempDir()
			config := collector.Shipped(t, "sidecar.yaml", patient)
			sidecar := collector.Start(t, config, "RECORDING_DIR="+recordings, "JAEGER_ENDPOINT="+b.GRPC)
			doomed := startDoomed(t, "shop", recordings, b)
			if endsFirst {
				doomed.Kill()
			}
			process, err := os.FindProcess(sidecar.Pid())
			if err != nil {
				t.Fatal(err)
			}
			if err := process.Signal(syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			sidecar.WaitOutput("Making a last pass")
			doomed.Kill()
			if state := sidecar.Wait(); !state.Success() || b.Count() != doomedDelivers+doomedLeaves {
				t.Errorf("the sidecar ended with %v, and the backend has %d spans", state, b.Count())
			}
		})
	}
}

func TestTheSidecarStopsThoughTheBackendHangs(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0") // It never accepts.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	recordings := t.TempDir()
	startDoomed(t, "shop", recordings, backend.Start(t)).Kill()

	config := collector.Shipped(t, "sidecar.yaml", eagerSidecar,
		"receivers: {recording: {shutdown_timeout: 2s}}",
		"exporters: {otlp_grpc/jaeger: {timeout: 1h, wait_for_ready: true}}")
	sidecar := collector.Start(t, config, "RECORDING_DIR="+recordings, "JAEGER_ENDPOINT="+silent.Addr().String())
	sidecar.Stop()
	sidecar.WaitOutput("Stopping before a file was sent")
}

func TestTheSidecarPassesOverASpanThatNoRequestCanHold(t *testing.T) {
	request := newWireRequest()
	for i, size := range []int{2e6, 2e6, 5e6, 2e6} {
		span := request.span(fmt.Sprint(i), 1, uint64(i+1), 0, 0, time.Second)
		span.Attributes().PutStr("text", strings.Repeat("x", size))
	}
	text, err := new(ptrace.JSONMarshaler).MarshalTraces(request.Traces)
	if err != nil {
		t.Fatal(err)
	}
	b, folder := backend.Start(t), t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "large.json"), text, 0o600); err != nil {
		t.Fatal(err)
	}

	config := collector.Shipped(t, "sidecar.yaml", eagerSidecar)
	sidecar := collector.Start(t, config, "RECORDING_DIR="+folder, "JAEGER_ENDPOINT="+b.GRPC)
	sidecar.WaitMetric(1, "otelcol_receiver_recording_spans_dropped")
	var got string
	for _, s := range b.Spans() {
		got += s.Name()
	}
	if dropped := sidecar.Metric("otelcol_receiver_recording_spans_dropped"); got != "013" || dropped != 1 {
		t.Errorf("got the spans %q with %v counted as dropped, want 013 with 1", got, dropped)
	}
}

// countSidecarSpans counts spans by service and name, and checks that every
// query is under its request.
func countSidecarSpans(t *testing.T, spans []spantest.Span) map[string]int {
	t.Helper()
	counts, names := map[string]int{}, map[string]string{}
	for _, s := range spans {
		names[s.TraceID().String()+s.SpanID().String()] = s.Name()
		label := s.Service() + " " + s.Name()
		if s.Attr(marker.KeyUnfinished) == "true" {
			label += ", unfinished"
		}
		counts[label]++
	}
	for _, s := range spans {
		parent := names[s.TraceID().String()+s.ParentSpanID().String()]
		if !s.ParentSpanID().IsEmpty() && parent+" query" != s.Name() {
			t.Errorf("%q is under %q", s.Name(), parent)
		}
	}
	return counts
}
