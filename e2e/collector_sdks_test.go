package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/e2e/internal/backend"
	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

// The examples for Node, Python and Java are one program, each on its language's
// own SDK. These tests install and run them as their READMEs say.

func TestTheNodeExampleReachesJaegerMapped(t *testing.T) {
	npmPath, nodePath := program.Find(t, "npm"), program.Find(t, "node")
	npm := func(args ...string) *exec.Cmd {
		cmd := inExample("node", npmPath, args...)
		searchPath := filepath.Dir(nodePath) + string(os.PathListSeparator) + os.Getenv("PATH")
		cmd.Env = append(cmd.Environ(), "PATH="+searchPath)
		return cmd
	}
	program.Run(t, npm("ci", "--no-audit", "--no-fund"))
	program.Run(t, npm("run", "check"))
	checkSDKExample(t, npm("start"), "JavaScript")
}

func TestThePythonExampleReachesJaegerMapped(t *testing.T) {
	venv := t.TempDir()
	program.Run(t, exec.Command(program.Find(t, "python3"), "-m", "venv", venv))
	python := func(args ...string) *exec.Cmd {
		return inExample("python", filepath.Join(venv, "bin", "python"), args...)
	}
	program.Run(t, python("-m", "pip", "install", "--no-compile", "-r", "requirements.txt", "mypy==2.5.0"))
	program.Run(t, python("-m", "mypy", "--strict", "--cache-dir", t.TempDir(), "main.py"))
	checkSDKExample(t, python("main.py"), "Python")
}

func TestTheJavaExampleReachesJaegerMapped(t *testing.T) {
	maven, java := program.Find(t, "mvn"), program.Find(t, "java")
	// Jars of an earlier pin would stay on the class path.
	if err := os.RemoveAll(filepath.Join(testenv.Root(), "examples", "java", "target")); err != nil {
		t.Fatal(err)
	}
	program.Run(t, inExample("java", maven, "-B", "-q", "compile", "dependency:copy-dependencies"))
	checkSDKExample(t, inExample("java", java, "-cp", "target/classes:target/dependency/*", "example.Main"), "Java")
}

// inExample returns a command that runs in a folder of examples.
func inExample(folder, path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Dir = filepath.Join(testenv.Root(), "examples", folder)
	return cmd
}

// alsoUnmapped has a Collector pass a copy of what it receives to the backend at UNMAPPED.
const alsoUnmapped = `
exporters:
  otlp_grpc/unmapped: {endpoint: "${env:UNMAPPED}", tls: {insecure: true}}
service:
  pipelines: {traces/unmapped: {receivers: [otlp], exporters: [otlp_grpc/unmapped]}}
`

// checkSDKExample runs an example against the shipped jaeger.yaml, and checks what Jaeger then has.
func checkSDKExample(t *testing.T, example *exec.Cmd, category string) {
	t.Helper()
	j, unmapped := jaeger.Start(t), backend.Start(t)
	config := collector.Shipped(t, "jaeger.yaml", alsoUnmapped)
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+j.GRPC, "UNMAPPED="+unmapped.GRPC)
	example.Env = append(example.Environ(), "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL())
	_, printedID, _ := strings.Cut(program.Run(t, example).Stdout, "sent trace ")

	want := []string{
		"> connect port=5432 accepted=true",
		"> import orders",
		"> load settings",
		"import orders > parse lines=4",
		"import orders > upload amount=10 accepted=true",
		"import orders > upload amount=20 accepted=true",
		"import orders > upload amount=30 accepted=true",
		`load settings > read file path="importer.toml" [default used setting="region"]`,
		"parse > validate [bad line line=2]",
	}
	traces := j.WaitSpans(len(want))
	if diff := cmp.Diff(want, outlineExample(traces)); diff != "" || len(traces) != 3 {
		t.Errorf("got %d traces, want 3; spans (-want +got):\n%s", len(traces), diff)
	}
	for _, s := range jaeger.Spans(traces...) {
		switch {
		case s.OperationName == "import orders":
			if s.TraceID != strings.TrimSpace(printedID) {
				t.Errorf("the example printed the trace id %q, and Jaeger has %s", printedID, s.TraceID)
			}
		case s.Tags.Get(marker.KeyCategory) != category || s.Tags.Get("thread.id") == "":
			t.Errorf("%s lacks its category or its thread: %s", s.OperationName, s.Tags)
		case s.OperationName == "upload" && s.Duration < 5_000:
			t.Errorf("an upload lasts %d µs, though the shortest sleeps for 10 ms", s.Duration)
		}
	}
	if warnings := jaeger.Warnings(traces...); warnings != nil {
		t.Errorf("Jaeger warns: %q", warnings)
	}

	const spansAndMarkers = 15
	checkExampleRouting(t, unmapped.WaitSpans(spansAndMarkers))
}

// outlineExample returns a sorted line for each span, with its parent, fields and events.
func outlineExample(traces []jaeger.Trace) (lines []string) {
	names := map[string]string{}
	for _, s := range jaeger.Spans(traces...) {
		names[s.TraceID+s.SpanID] = s.OperationName
	}
	for _, s := range jaeger.Spans(traces...) {
		line := names[s.TraceID+s.Parent()] + " > " + s.OperationName + exampleFields(s.Tags)
		for _, event := range s.Logs {
			line += " [" + event.Fields.Get("event") + exampleFields(event.Fields) + "]"
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	slices.Sort(lines)
	return lines
}

// exampleFields lists the examples' own fields, and the attributes of a marker
// that was not mapped whole. Values are JSON, which tells text from numbers.
func exampleFields(tags jaeger.Tags) (text string) {
	for _, key := range []string{
		"path", "setting", "port", "lines", "line", "amount", "accepted",
		marker.KeyPhase, marker.KeyUnfinished, marker.KeyStartUnknown,
	} {
		for _, tag := range tags {
			if tag.Key == key {
				text += fmt.Sprintf(" %s=%s", key, tag.Value)
			}
		}
	}
	return text
}

// checkExampleRouting checks what scale-out needs of a sender: markers that pair
// or nest have one trace id, which is the key of their Kafka partition.
func checkExampleRouting(t *testing.T, unmapped []spantest.Span) {
	t.Helper()
	byTrace := map[pcommon.TraceID][]string{}
	for _, s := range unmapped {
		byTrace[s.TraceID()] = append(byTrace[s.TraceID()], s.Name())
	}
	var got []string
	for id, names := range byTrace {
		kind := "a trace: "
		if strings.HasPrefix(string(id[:]), "spanmark") {
			kind = "a route: "
		}
		slices.Sort(names)
		got = append(got, kind+strings.Join(names, ", "))
	}
	slices.Sort(got)
	want := []string{
		"a route: connect, connect",
		"a route: default used, load settings, read file",
		"a trace: bad line, import orders, parse, upload, upload, upload, upload, upload, upload, validate",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("what shares a trace id (-want +got):\n%s", diff)
	}
}
