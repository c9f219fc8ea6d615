package stdouttrace_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/stdouttrace"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// printed returns a span as the exporter prints it: as the JSON of a SpanStub.
func printed(tb testing.TB, indent string) string {
	context := func(id byte) trace.SpanContext {
		return trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID{15: 7}, SpanID: trace.SpanID{7: id}, TraceFlags: 1, Remote: id == 1,
		})
	}
	start := time.Unix(1700000000, 1).In(time.FixedZone("", 3600))
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetIndent("", indent)
	err := enc.Encode(tracetest.SpanStub{
		Name: "pay", SpanContext: context(2), Parent: context(1), SpanKind: trace.SpanKindClient,
		StartTime: start, EndTime: start.Add(5),
		Attributes: []attribute.KeyValue{
			attribute.Int64("big", 9007199254740993), attribute.Float64("whole", 2), attribute.Bool("yes", true),
			attribute.StringSlice("digits", []string{"1"}), attribute.Float64Slice("floats", []float64{1}),
			{Key: "bytes", Value: attribute.ByteSliceValue([]byte{1, 2})},
			{Key: "mixed", Value: attribute.SliceValue(
				attribute.IntValue(1), attribute.MapValue(attribute.String("k", "v")),
			)},
			{Key: "empty"},
		},
		Events:               []sdktrace.Event{{Name: "retry", Time: start.Add(1)}},
		Links:                []sdktrace.Link{{SpanContext: context(9)}},
		Status:               sdktrace.Status{Code: codes.Error, Description: "boom"},
		DroppedEvents:        3,
		Resource:             resource.NewSchemaless(attribute.String("service.name", "shop")),
		InstrumentationScope: instrumentation.Scope{Name: "lib", Version: "1"},
	})
	if err != nil {
		tb.Fatal(err)
	}
	return b.String()
}

func read(t *testing.T, data string) ([]spantest.Span, []format.Warning) {
	t.Helper()
	if !stdouttrace.Detect([]byte(data)) {
		t.Error("it is not detected")
	}
	var sink formattest.Sink
	if err := stdouttrace.Read(strings.NewReader(data), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return spantest.Spans(sink.Batches...), sink.Warnings
}

func TestReadsWhatTheSDKPrints(t *testing.T) {
	line, pretty := printed(t, ""), printed(t, "\t")
	for _, data := range []string{line + line, pretty + pretty, "[\n" + pretty + ",\n" + pretty + "]"} {
		spans, warnings := read(t, data)
		if len(spans) != 2 || len(warnings) > 0 {
			t.Fatalf("got %d spans and %v", len(spans), warnings)
		}
		s := spans[1]
		got := fmt.Sprintln(s.Service(), s.Scope.Scope().Name(), s.Name(), s.SpanID(), s.ParentSpanID(),
			s.Kind(), s.Flags(), uint64(s.StartTimestamp()), uint64(s.EndTimestamp()),
			s.Status().Code(), s.Status().Message(),
			s.Events().At(0).Name(), s.Links().At(0).SpanID(), s.DroppedEventsCount())
		want := "shop lib pay 0000000000000002 0000000000000001 Client 769 " +
			"1700000000000000001 1700000000000000006 Error boom retry 0000000000000009 3\n"
		if got != want {
			t.Errorf("got  %swant %s", got, want)
		}
		wantAttrs := map[string]any{
			"big": int64(9007199254740993), "whole": 2.0, "yes": true, "digits": []any{"1"}, "floats": []any{1.0},
			"bytes": []byte{1, 2}, "mixed": []any{int64(1), map[string]any{"k": "v"}}, "empty": nil,
		}
		if diff := cmp.Diff(wantAttrs, s.Attributes().AsRaw()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSkipsTheProgramsOtherOutput(t *testing.T) {
	span := printed(t, "\t")
	spans, warnings := read(t, "listening on :8080\n"+span+`{"level":"INFO"}`+"\n[GIN] 200 /pay\n"+span)
	if len(spans) != 2 || len(warnings) != 1 || warnings[0] != format.Note("skipped 3 lines of other output") {
		t.Errorf("got %d spans and %q, want 2 and one count of the other lines", len(spans), warnings)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(printed(f, "")))
	f.Fuzz(formattest.Survives(stdouttrace.Read))
}
