package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
)

func TestSendPutsEveryFormIntoJaeger(t *testing.T) {
	for protocol, capture := range map[string]string{
		"http/protobuf": "otel/hotrod.jaeger-ui.json",
		"http/json":     "otel/hotrod.otlp.binpb.framed-zstd",
		"grpc":          "otel/hotrod.jaeger-v3.json",
	} {
		t.Run(protocol, func(t *testing.T) {
			j := jaeger.Start(t)
			endpoint := j.URL()
			if protocol == "grpc" {
				endpoint = j.GRPC
			}
			program.Spanmark(t, "send", testenv.Shared(t, capture),
				"--endpoint", endpoint, "--protocol", protocol, "--request-bytes", "16KiB")
			traces := j.WaitSpans(202)
			spans, events := jaeger.Spans(traces...), 0
			for _, s := range spans {
				events += len(s.Events())
			}
			if len(traces) != 6 || len(spans) != 202 || events != 266 {
				t.Errorf("Jaeger has %d traces, %d spans and %d events; want 6, 202 and 266",
					len(traces), len(spans), events)
			}
		})
	}
}

func TestSendKeepsJaegerAbleToShowAwkwardValues(t *testing.T) {
	const id = "5b8efff798038103d269b633813fc60c"
	path := filepath.Join(t.TempDir(), "awkward.json")
	span := `{"traceId":"` + id + `","spanId":"eee19b7ec3c1b174","name":"a` + "\xff" + `",
		"startTimeUnixNano":"1544712660000000000","endTimeUnixNano":"1544712661000000000",
		"attributes":[{"key":"ratio","value":{"doubleValue":"NaN"}}]}`
	if err := os.WriteFile(path, []byte(`{"scopeSpans":[{"spans":[`+span+`]}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	j := jaeger.Start(t)
	said := program.Spanmark(t, "send", path, "--endpoint", j.URL()).Stderr
	if !strings.Contains(said, "too old") || !strings.Contains(said, id) {
		t.Errorf("send does not say how to find the trace: %s", said)
	}
	trace := j.WaitTrace(id, 1)
	s := trace.Spans[0]
	if s.OperationName != "a\ufffd" || s.Tags.Get("ratio") != "NaN" || trace.Service(s) != "unknown_service" {
		t.Errorf("Jaeger has %+v", s)
	}
}

func TestSendTellsJaegersUIFromItsReceiver(t *testing.T) {
	capture := testenv.Shared(t, "otel/hotrod.otlp.jsonl")
	cmd := exec.Command(program.Build(t, "cmd/spanmark"), "send", capture, "--endpoint", jaeger.Start(t).Query)
	if got := program.Try(t, cmd); got.Code != 1 || !strings.Contains(got.Stderr, "web page") {
		t.Errorf("got %+v", got)
	}
}
