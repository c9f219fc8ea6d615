package input_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/testenv"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func capture(t testing.TB, name string) []ptrace.Traces {
	t.Helper()
	batches, sum, err := readNamed(t.Context(), options(), testenv.Shared(t, name))
	if err != nil || sum.Damaged {
		t.Fatal(err, sum.Warnings)
	}
	return batches
}

type counts struct {
	Spans, Traces, Events, Links, Roots int
	ErrorSpans                          int `json:"error_spans"`
	Services                            map[string]int
}

func count(batches []ptrace.Traces) counts {
	c, traces := counts{Services: map[string]int{}}, map[[16]byte]bool{}
	for _, s := range spantest.Spans(batches...) {
		c.Spans++
		c.Services[s.Service()]++
		c.Events += s.Events().Len()
		c.Links += s.Links().Len()
		traces[s.TraceID()] = true
		if s.ParentSpanID().IsEmpty() {
			c.Roots++
		}
		if s.Status().Code() == ptrace.StatusCodeError {
			c.ErrorSpans++
		}
	}
	c.Traces = len(traces)
	return c
}

func TestHotRODHasItsCountsInEveryForm(t *testing.T) {
	var expected map[string]counts
	if err := json.Unmarshal(must(os.ReadFile(testenv.Shared(t, "otel/expected.json"))), &expected); err != nil {
		t.Fatal(err)
	}
	for name, want := range expected {
		names := []string{name}
		if stem, ok := strings.CutSuffix(name, "*"); ok {
			names = []string{
				stem + "jsonl",
				stem + "jsonl.zst",
				stem + "json.framed-zstd",
				stem + "binpb",
				stem + "binpb.framed-zstd",
			}
		}
		first := tracegen.Canonical(t, capture(t, "otel/"+names[0])...)
		for _, name := range names {
			batches := capture(t, "otel/"+name)
			if diff := cmp.Diff(want, count(batches)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			if !slices.Equal(first, tracegen.Canonical(t, batches...)) {
				t.Errorf("%s differs from %s", name, names[0])
			}
		}
	}
}

// flat gives the scalars as they are, and the other values as Jaeger's text.
func flat(attrs pcommon.Map) string {
	raw := attrs.AsRaw()
	for key, v := range attrs.All() {
		if v.Type() == pcommon.ValueTypeSlice || v.Type() == pcommon.ValueTypeMap {
			raw[key] = v.AsString()
		}
	}
	return fmt.Sprintf("%#v", raw)
}

// asJaegerKeeps lists of each span what survives in Jaeger's model.
func asJaegerKeeps(batches []ptrace.Traces) []string {
	var all []string
	for _, s := range spantest.Spans(batches...) {
		line := fmt.Sprintln(s.TraceID(), s.SpanID(), s.ParentSpanID(), s.Service(), s.Scope.Scope().Name(),
			s.Scope.Scope().Version(), s.Name(), max(s.Kind(), ptrace.SpanKindInternal), s.Status().Code(),
			s.Status().Message(), uint64(s.StartTimestamp()/1000), uint64(s.EndTimestamp()-s.StartTimestamp())/1000,
			flat(s.Attributes()))
		all = append(all, line)
		// Jaeger reorders events, so each gets a line of its own.
		for _, e := range s.Events().All() {
			all = append(all, fmt.Sprintln(s.SpanID(), e.Name(), uint64(e.Timestamp()/1000), flat(e.Attributes())))
		}
	}
	slices.Sort(all)
	return all
}

func TestFormsOfOneCaptureGiveTheSameSpans(t *testing.T) {
	for _, pair := range [][2]string{
		{"otel/hotrod.otlp.jsonl", "otel/hotrod.jaeger-v3.json"},
		{"otel/hotrod.otlp.jsonl", "otel/hotrod.jaeger-ui.json"},
		{"public/otlp-perses-authenticate-error.json", "public/jaeger-perses-authenticate-error.json"},
		{"public/stdouttrace-buildkit.json", "public/jaeger-buildkit.json"},
	} {
		if diff := cmp.Diff(asJaegerKeeps(capture(t, pair[0])), asJaegerKeeps(capture(t, pair[1]))); diff != "" {
			t.Errorf("%s: %s", pair, diff)
		}
	}
}

func TestPublicFiles(t *testing.T) {
	for name, want := range map[string]int{
		"otlp-spec-example.json": 1, "otlp-perses-authenticate-error.json": 3, "stdouttrace-buildkit.json": 73,
		"otlp-jaegerui-multi.jsonl": 4, "jaeger-ui-rideshare.json": 4, "otlp-demo-mixed-signals.jsonl": 80,
	} {
		if got := count(capture(t, "public/"+name)).Spans; got != want {
			t.Errorf("%s has %d spans, want %d", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"zipkin-skew.json":              "Zipkin",
		"zipkin-smartthings-oauth.json": "Zipkin",
		"chrome-unterminated.json":      "Chrome",
	} {
		_, _, err := readNamed(t.Context(), options(), testenv.Shared(t, "public/"+name))
		if !errors.Is(err, input.ErrUnknownFormat) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}

func TestMarkerFormatsAreToldByContent(t *testing.T) {
	for name, want := range map[string]string{
		"firefox/page-load.gecko-v34.json.gz": "firefox", "firefox/page-load.processed-v70.json.gz": "firefox",
		"jfr/jdk17-multichunk.jfr": "jfr", "xray/fdr.xray": "xray",
		"xray/basic.xray": "xray", "gotrace/go126.trace": "gotrace",
	} {
		_, sum, err := readNamed(t.Context(), options(), testenv.Shared(t, name))
		if err != nil || sum.Format.Name != want || sum.Spans == 0 || sum.Markers() == 0 || sum.Repeats > 0 {
			t.Errorf("%s: got %d spans of %q, %v", name, sum.Spans, sum.Format.Name, err)
		}
	}
}
