package e2e

import (
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/e2e/internal/collector"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/marker"
)

// holdUntilShutdown keeps a test's outcome from depending on the machine's speed.
const holdUntilShutdown = "processors: {marker_map: {wait: 1h, max_open: 1h}}"

// wireEpoch is when the markers of these tests begin.
var wireEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A wireRequest is an OTLP request that is put together as any SDK would, with
// none of spanmark's code.
type wireRequest struct {
	ptrace.Traces
	spans ptrace.SpanSlice
}

func newWireRequest() wireRequest {
	td := ptrace.NewTraces()
	rs := td.ResourceSpans().AppendEmpty()
	rs.Resource().Attributes().PutStr("service.name", "shop")
	return wireRequest{td, rs.ScopeSpans().AppendEmpty().Spans()}
}

// span adds an ordinary span. Times are after wireEpoch; parent 0 is none.
func (r wireRequest) span(name string, trace, id, parent uint64, from, to time.Duration) ptrace.Span {
	s := r.spans.AppendEmpty()
	s.SetName(name)
	s.SetTraceID(pcommon.TraceID(binary.BigEndian.AppendUint64(make([]byte, 8), trace)))
	s.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, id)))
	s.SetParentSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, parent)))
	s.SetStartTimestamp(pcommon.NewTimestampFromTime(wireEpoch.Add(from)))
	s.SetEndTimestamp(pcommon.NewTimestampFromTime(wireEpoch.Add(to)))
	return s
}

// marker adds a marker span, and returns its attributes.
func (r wireRequest) marker(phase, name string, trace, id, parent uint64, from, to time.Duration) pcommon.Map {
	attrs := r.span(name, trace, id, parent, from, to).Attributes()
	attrs.PutStr("marker.phase", phase)
	return attrs
}

func (r wireRequest) send(t *testing.T, to program.OTLP) {
	t.Helper()
	if err := to.Send(r.Traces); err != nil {
		t.Fatal(err)
	}
}

// spansInFiles reads back the profiles that the exporter gecko wrote, one list a file.
func spansInFiles(t *testing.T, folder string) (files [][]spantest.Span) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(folder, "[^.]*")) // A kill can leave a hidden, half-written one.
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		var spans []spantest.Span
		reader := input.NewReader(input.Options{Options: format.DefaultOptions()})
		sum, err := reader.Read(t.Context(), path, otlpdata.Decoding(func(td ptrace.Traces) error {
			spans = append(spans, spantest.Spans(td)...)
			return nil
		}))
		if err != nil || sum.Damaged || sum.Repeats > 0 || !strings.HasSuffix(path, ".json.gz") {
			t.Fatalf("%s: %v, %+v", path, err, sum)
		}
		files = append(files, spans)
	}
	return files
}

func TestAStartAndAnEndInSeparateRequestsBecomeOneSpan(t *testing.T) {
	j, profiles := jaeger.Start(t), t.TempDir()
	config := collector.Shipped(t, "jaeger.yaml", holdUntilShutdown)
	c := collector.Start(t, config, "JAEGER_ENDPOINT="+j.GRPC, "PROFILE_DIR="+profiles)
	if _, err := program.Get(c.Health); err != nil {
		t.Error(err)
	}

	cases := []struct {
		name             string
		endFirst, parent bool
		key              string
	}{
		{name: "start first"},
		{name: "end first", endFirst: true},
		{name: "start first, by key", key: "a"},
		{name: "end first, by key", endFirst: true, key: "b"},
		{name: "start first, under a span", parent: true},
		{name: "end first, under a span", endFirst: true, parent: true},
	}
	want := len(cases)
	for i, tc := range cases {
		// Without a parent, an SDK gives each of the two a trace of its own.
		id, parent := uint64(10*i+10), uint64(0)
		startTrace, endTrace := id, id+1
		if tc.parent {
			parent, endTrace = id, id
			request := newWireRequest()
			request.span("request", id, id, 0, 0, time.Second)
			request.send(t, c.OTLP)
			want++
		}
		first, second := newWireRequest(), newWireRequest()
		start := first.marker("start", tc.name, startTrace, id+2, parent, 10*time.Millisecond, 10*time.Millisecond)
		end := second.marker("end", tc.name, endTrace, id+3, parent, 35*time.Millisecond, 35*time.Millisecond)
		start.PutStr("file", "a.txt")
		start.PutStr("state", "begun")
		end.PutStr("state", "done")
		for _, attrs := range []pcommon.Map{start, end} {
			attrs.PutInt("thread.id", int64(i))
			if tc.key != "" {
				attrs.PutStr("marker.key", tc.key)
			}
		}
		if tc.endFirst {
			first, second = second, first
		}
		first.send(t, c.OTLP)
		second.send(t, c.OTLP)
	}
	c.Stop()

	traces := j.WaitSpans(want)
	if got := len(jaeger.Spans(traces...)); got != want || len(traces) != len(cases) {
		t.Errorf("got %d spans in %d traces, want %d in %d", got, len(traces), want, len(cases))
	}
	for _, tc := range cases {
		spans := jaeger.Named(tc.name, traces...)
		if len(spans) != 1 {
			t.Errorf("%s: got %d spans, want 1", tc.name, len(spans))
			continue
		}
		s := spans[0]
		if s.StartTime != wireEpoch.UnixMicro()+10_000 || s.Duration != 25_000 || (s.Parent() != "") != tc.parent ||
			s.Tags.Get("file") != "a.txt" || s.Tags.Get("state") != "done" ||
			s.Tags.Get(marker.KeyPhase)+s.Tags.Get(marker.KeyUnfinished)+s.Tags.Get(marker.KeyStartUnknown) != "" {
			t.Errorf("%s: got %+v", tc.name, s)
		}
	}
	if warnings := jaeger.Warnings(traces...); warnings != nil {
		t.Errorf("Jaeger warns: %q", warnings)
	}
	if got := len(slices.Concat(spansInFiles(t, profiles)...)); got != want {
		t.Errorf("the profiles hold %d spans, want %d", got, want)
	}
}

func TestTheProfilesConfigurationWritesOneFileATrace(t *testing.T) {
	profiles := t.TempDir()
	config := collector.Shipped(t, "profiles.yaml", "exporters: {gecko: {trace_wait: 1h}}")
	c := collector.Start(t, config, "PROFILE_DIR="+profiles)
	request := newWireRequest()
	for trace := uint64(1); trace <= 3; trace++ {
		request.span("request", trace, 1, 0, 0, time.Second)
		request.marker("interval", "query", trace, 2, 1, time.Millisecond, 2*time.Millisecond)
	}
	request.send(t, c.OTLP)
	c.WaitMetric(6, "otelcol_exporter_gecko_spans_held")
	c.Stop()

	files := spansInFiles(t, profiles)
	if len(files) != 3 {
		t.Fatalf("got %d files, want 3", len(files))
	}
	for _, spans := range files {
		if len(spans) != 2 || spans[0].TraceID() != spans[1].TraceID() || len(spantest.Named(spans, "query")) != 1 {
			t.Errorf("a file holds %d spans, want one trace's request and query", len(spans))
		}
	}
}
