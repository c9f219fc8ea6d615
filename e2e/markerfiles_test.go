package e2e

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/profilercli"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// convertToSpans runs spanmark convert on an input, which its flags follow.
func convertToSpans(t *testing.T, input ...string) []spantest.Span {
	t.Helper()
	out := program.Spanmark(t, slices.Concat([]string{"convert", "--strict", "--to", "otlp-json", "-o", "-"}, input)...)
	var batches []ptrace.Traces
	for line := range bytes.Lines([]byte(out.Stdout)) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(line)
		if err != nil {
			t.Fatal(err)
		}
		batches = append(batches, td)
	}
	return spantest.Spans(batches...)
}

// countMarkerTypes counts spans and events together.
func countMarkerTypes(spans []spantest.Span) map[string]int {
	counts := map[string]int{}
	for _, s := range spans {
		counts[s.Attr(marker.KeyType)]++
		for _, e := range s.Events().All() {
			markers := 1
			if samples, isMerged := e.Attributes().Get(marker.KeySampleCount); isMerged {
				markers = int(samples.Int())
			}
			counts[spantest.Attr(e.Attributes(), marker.KeyType)] += markers
		}
	}
	delete(counts, "")
	return counts
}

// sendAndLoad takes an input to Jaeger and to profiler-cli, and checks that
// every span arrives in both.
func sendAndLoad(t *testing.T, input ...string) ([]jaeger.Trace, *profilercli.Session) {
	t.Helper()
	want := len(convertToSpans(t, input...))

	j := jaeger.Start(t)
	program.Spanmark(t, append([]string{"send", "--endpoint", j.URL()}, input...)...)
	traces := j.WaitSpans(want)
	for _, warning := range jaeger.Warnings(traces...) {
		t.Errorf("Jaeger warns: %s", warning)
	}

	path := filepath.Join(t.TempDir(), "profile.json.gz")
	program.Spanmark(t, append([]string{"convert", "-o", path}, input...)...)
	profile := profilercli.Load(t, path)
	if spans, _ := profile.Markers(); len(spans) != want {
		t.Errorf("the profile has %d spans, want %d", len(spans), want)
	}
	return traces, profile
}
