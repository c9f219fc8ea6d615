package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/marker"
)

const firefoxPageLoad = "firefox/page-load.gecko-v34.json.gz"

// convertCapture returns the spans that the command makes of a capture.
func convertCapture(t *testing.T, capture string, flags ...string) []spantest.Span {
	t.Helper()
	args := []string{"convert", testenv.Shared(t, capture), "--strict", "--to", "otlp-json", "-o", "-"}
	out := program.Spanmark(t, append(args, flags...)...)
	var spans []spantest.Span
	for line := range strings.Lines(out.Stdout) {
		td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(line))
		if err != nil {
			t.Fatal(err)
		}
		spans = append(spans, spantest.Spans(td)...)
	}
	return spans
}

func TestFirefoxKeepAllAccountsForEveryMarker(t *testing.T) {
	for _, name := range []string{"page-load", "large"} {
		var expected struct{ Total map[string]int }
		data, err := os.ReadFile(testenv.Shared(t, "firefox/"+name+".expected.json"))
		if err == nil {
			err = json.Unmarshal(data, &expected)
		}
		if err != nil {
			t.Fatal(err)
		}
		got := 0
		for _, s := range convertCapture(t, "firefox/"+name+".gecko-v34.json.gz", "--keep-all") {
			got += s.Events().Len()
			if s.Attr(marker.KeySynthetic) == "" && s.Attr(marker.KeyType) != "NetworkPhase" {
				got++
			}
		}
		// The viewer discards an IPC marker whose key it has seen. Here it is an event.
		if want := expected.Total["derived"] + expected.Total["ipc_duplicate_key"]; got != want {
			t.Errorf("%s: %d spans and events stand for markers, want %d", name, got, want)
		}
	}
}

// sendCapture sends a capture to a new Jaeger, which must take all of it without a warning.
func sendCapture(t *testing.T, capture string) []jaeger.Trace {
	t.Helper()
	want := len(convertCapture(t, capture))
	j := jaeger.Start(t)
	program.Spanmark(t, "send", testenv.Shared(t, capture), "--endpoint", j.URL())
	traces := j.WaitSpans(want)
	if got := len(jaeger.Spans(traces...)); got != want {
		t.Errorf("Jaeger has %d spans, want %d", got, want)
	}
	if warnings := jaeger.Warnings(traces...); len(warnings) > 0 {
		t.Errorf("Jaeger has %d warnings, such as %q", len(warnings), warnings[0])
	}
	return traces
}

func TestFirefoxPageLoadReachesJaeger(t *testing.T) {
	traces := sendCapture(t, firefoxPageLoad)
	one := func(name string) jaeger.Span {
		t.Helper()
		found := jaeger.Named(name, traces...)
		if len(found) != 1 {
			t.Fatalf("Jaeger has %d spans named %q, want 1", len(found), name)
		}
		return found[0]
	}

	missing := one("GET /api/missing")
	wantTags := map[string]string{"span.kind": "client", "error": "true", "http.response.status_code": "404"}
	for key, want := range wantTags {
		if got := missing.Tags.Get(key); got != want {
			t.Errorf("the missing resource has %s = %q, want %q", key, got, want)
		}
	}
	page := one("GET /")
	underPage := func(s jaeger.Span) bool { return s.Parent() == page.SpanID }
	if !slices.ContainsFunc(jaeger.Named("DNS lookup", traces...), underPage) {
		t.Error("the page's request has no DNS lookup below it")
	}
	redirect, followers := one("GET /api/redirect"), 0
	for _, s := range jaeger.Named("GET /api/ok", traces...) {
		for _, ref := range s.References {
			if ref.SpanID == redirect.SpanID {
				followers++
			}
		}
	}
	if followers != 1 {
		t.Errorf("%d requests refer to the redirect, want 1", followers)
	}
	if measure := one("network"); missing.TraceID != measure.TraceID || page.TraceID != measure.TraceID {
		t.Error("the page's requests and its own measure are not in one trace")
	}
}

func TestGoExecutionTraceReachesJaeger(t *testing.T) {
	traces := sendCapture(t, "gotrace/go126.trace")
	requests := 0
	for _, trace := range traces {
		hasOne := func(name string) bool { return len(jaeger.Named(name, trace)) == 1 }
		if hasOne("request") && hasOne("query") && hasOne("handle") {
			requests++
		}
	}
	if assists := len(jaeger.Named("GC mark assist", traces...)); requests != 9 || assists != 59 {
		t.Errorf("Jaeger has %d whole requests and %d assists, want 9 and 59", requests, assists)
	}
}
