package jaeger_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jaeger"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

const trace = `{"traceID":"abc","spans":[
 {"traceID":"abc","spanID":"1","operationName":"root","startTime":1700000000000001,"duration":250,"processID":"p1",
  "references":[{"refType":"CHILD_OF","traceID":"abc","spanID":"0000000000000000"}],
  "tags":[{"key":"span.kind","type":"string","value":"server"},{"key":"otel.scope.name","type":"string","value":"lib"},
   {"key":"error","type":"bool","value":true},{"key":"otel.status_description","type":"string","value":"boom"},
   {"key":"big","type":"int64","value":"9007199254740993"},{"key":"ratio","type":"float64","value":2},
   {"key":"raw","type":"binary","value":"AQI="},{"key":"untyped","value":7},
   {"key":"digits","type":"string","value":"7"}],
  "logs":[{"timestamp":1700000000000002,"fields":[
   {"key":"event","type":"string","value":"retry"},{"key":"n","type":"int64","value":2}]}]},
 {"traceID":"abc","spanID":"2","operationName":"child",
  "startTime":1700000000000003,"duration":18446744073709550,"processID":"p2",
  "references":[{"refType":"FOLLOWS_FROM","traceID":"def","spanID":"9"},
   {"refType":"CHILD_OF","traceID":"abc","spanID":"1"}],"logs":null}],
 "processes":{"p1":{"serviceName":"shop","tags":[{"key":"host.name","type":"string","value":"h"}]},
  "p2":{"serviceName":"db"}}}`

func read(t *testing.T, data string) ([]spantest.Span, []format.Warning) {
	t.Helper()
	if !jaeger.Detect([]byte(data)) {
		t.Error("it is not detected")
	}
	var sink formattest.Sink
	if err := jaeger.Read(strings.NewReader(data), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return spantest.Spans(sink.Batches...), sink.Warnings
}

func TestEveryWrapperGivesTheSpans(t *testing.T) {
	want := []string{
		"shop lib root 00000000000000000000000000000abc 0000000000000001 parent= " +
			"Server Error boom 1700000000000001000+250000",
		"db  child 00000000000000000000000000000abc 0000000000000002 parent=0000000000000001 " +
			"Unspecified Unset  1700000000000003000+0",
	}
	forms := []string{trace, `{"data":` + trace + `}`, `{"data":[` + trace + `],"errors":null}`, "[" + trace + "]"}
	for _, data := range forms {
		spans, warnings := read(t, data)
		var got []string
		for _, s := range spans {
			got = append(got, fmt.Sprintf("%s %s %s %s %s parent=%s %s %s %s %d+%d",
				s.Service(), s.Scope.Scope().Name(), s.Name(), s.TraceID(), s.SpanID(),
				s.ParentSpanID(), s.Kind(), s.Status().Code(), s.Status().Message(),
				s.StartTimestamp(), s.EndTimestamp()-s.StartTimestamp()))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0].Message, "duration of 1 span") {
			t.Errorf("got %v, want one warning of the clamped duration", warnings)
		}
	}
}

func TestTagsLogsAndReferences(t *testing.T) {
	spans, _ := read(t, trace)
	want := map[string]any{
		"big": int64(9007199254740993), "ratio": 2.0, "raw": []byte{1, 2}, "untyped": int64(7), "digits": "7",
	}
	if diff := cmp.Diff(want, spans[0].Attributes().AsRaw()); diff != "" {
		t.Error(diff)
	}
	e := spans[0].Events().At(0)
	event := fmt.Sprint(e.Name(), " ", uint64(e.Timestamp()), e.Attributes().AsRaw())
	if event != "retry 1700000000000002000 map[n:2]" {
		t.Errorf("the event is %s", event)
	}
	links := spans[1].Links()
	if spans[0].Links().Len() != 0 || links.Len() != 1 || links.At(0).SpanID().String() != "0000000000000009" {
		t.Error("want only FOLLOWS_FROM as a link")
	}
}

func TestALoneFollowsFromIsTheParentAndALink(t *testing.T) {
	lone := strings.Replace(trace, `{"refType":"CHILD_OF","traceID":"abc","spanID":"1"}`,
		`{"refType":"FOLLOWS_FROM","traceID":"abc","spanID":"1"}`, 1)
	spans, _ := read(t, lone)
	child := spans[1]
	if child.Links().Len() != 2 || child.ParentSpanID() != child.Links().At(1).SpanID() {
		t.Errorf("the parent is %q, beside %d links", child.ParentSpanID(), child.Links().Len())
	}
	if got := child.Links().At(1).Attributes().AsRaw()["opentracing.ref_type"]; got != "follows_from" {
		t.Errorf("the link's type is %v", got)
	}
}

func TestDamageCostsOnlyItsSpan(t *testing.T) {
	for want, data := range map[string]string{
		`line 11: span id "xyz"`: strings.Replace(trace, `"spanID":"2"`, `"spanID":"xyz"`, 1),
		"cut short":              strings.Split(trace, "child")[0],
	} {
		spans, warnings := read(t, data)
		if len(spans) != 1 || spans[0].Name() != "root" || len(warnings) != 1 ||
			!strings.Contains(warnings[0].Message, want) {
			t.Errorf("got %d spans and %v, want the root and %q", len(spans), warnings, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(`{"data":[` + trace + `]}`))
	f.Fuzz(formattest.Survives(jaeger.Read))
}
