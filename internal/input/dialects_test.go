package input_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

func edit(records []string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(strings.Join(records, "\n"))
}

func TestOTLPAsGosEncodingJSONWritesIt(t *testing.T) {
	const attributes = `"attributes":[{"key":"path","value":{"Value":{"StringValue":"/cart"}}},` +
		`{"key":"code","value":{"Value":{"IntValue":500}}},{"key":"none","value":{"Value":null}},` +
		`{"key":"list","value":{"Value":{"ArrayValue":{"values":[{"Value":{"BoolValue":true}}]}}}}],"name"`
	spans, _ := wantCart(t, edit(otlpCart, "resourceSpans", "resource_spans", `"name"`, attributes,
		`{"stringValue":"shop"}`, `{"Value":{"StringValue":"shop"}}`), "")
	want := map[string]any{"path": "/cart", "code": int64(500), "none": nil, "list": []any{true}}
	if diff := cmp.Diff(want, spans[0].Attributes().AsRaw()); diff != "" {
		t.Error(diff)
	}
}

func TestOTLPWithNumbersInTwoHalves(t *testing.T) {
	pairs := []string{`"name"`, `"attributes":[{"key":"n","value":{"intValue":{"low":-2,"high":-1}}}],"name"`}
	for _, n := range []int64{1700000000000000000, 1700000000010000000, 1700000000070000000, 1700000000100000000} {
		halves := fmt.Sprintf(`{"low":%d,"high":%d,"unsigned":true}`, int32(n), n>>32)
		pairs = append(pairs, fmt.Sprintf(`"%d"`, n), halves)
	}
	if spans, _ := wantCart(t, edit(otlpCart, pairs...), ""); spans[0].Attr("n") != "-2" {
		t.Errorf("got %v", spans[0].Attributes().AsRaw())
	}
	// Here the low half is negative.
	spans, _, _ := readText(t, edit(otlpCart[1:], `"1700000000000000000"`, `{"low":-1,"high":1}`), "")
	if got := spans[0].StartTimestamp(); got != 1<<33-1 {
		t.Errorf("got %d", got)
	}
}

func TestOTLPWithBase64OfHexIDs(t *testing.T) {
	var pairs []string
	for _, id := range []string{cartTrace, "00000000000000a1", "00000000000000b2"} {
		pairs = append(pairs, id, base64.StdEncoding.EncodeToString([]byte(id)))
	}
	wantCart(t, edit(otlpCart, pairs...), "")
}

func TestStdouttraceBeforeItsFirstRelease(t *testing.T) {
	span := func(name, id, parent, start, end, rest string) string {
		return `{"SpanContext":{"TraceID":"` + cartTrace + `","SpanID":"00000000000000` + id + `","TraceFlags":1},` +
			`"ParentSpanID":"00000000000000` + parent + `","Name":"` + name + `","HasRemoteParent":false,` +
			`"StartTime":"2023-11-14T22:13:20.` + start + `Z","EndTime":"2023-11-14T22:13:20.` + end + `Z",` +
			`"Resource":[{"Key":"service.name","Value":{"Type":"STRING","Value":"shop"}}],` + rest + `}`
	}
	child := span("SELECT cart", "b2", "a1", "01", "07", `"StatusCode":"Error","StatusMessage":"timeout",`+
		`"MessageEvents":[{"Name":"retry","Time":"2023-11-14T22:13:20.02Z"}],"DroppedLinkCount":4,`+
		`"Links":[{"TraceID":"0f","SpanID":"09","TraceFlags":0}],`+
		`"Attributes":[{"Key":"ids","Value":{"Type":"ARRAY","Value":[1,2]}}]`)
	spans, _ := wantCart(t, "["+child+","+span("GET /cart", "a1", "00", "0", "1", `"StatusCode":"Unset"`)+"]", "")
	s, e := spans[0], spans[0].Events().At(0)
	got := fmt.Sprintln(s.Status().Message(), e.Name(), uint64(e.Timestamp()), s.Links().At(0).SpanID(),
		s.DroppedLinksCount(), s.Attr("ids"))
	if want := "timeout retry 1700000000020000000 0000000000000009 4 [1,2]\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestAZoneMayLackItsColon(t *testing.T) {
	wantCart(t, edit(goCart, "T22:", "T23:", `Z"`, `+0100"`), "")
}

func TestJaegerAsGrafanaWritesIt(t *testing.T) {
	spans, _ := wantCart(t, edit(jaegerCart, ":60000", ":59999.99999999999", ":100000", ":100000.00000000001",
		`{"key":"error","type":"bool","value":true}`,
		`{"key":"otel.status_code","value":2},{"key":"ids","value":[1]}`), "")
	if s := spans[0]; s.EndTimestamp()-s.StartTimestamp() != 60_000_000 || s.Attr("ids") != "[1]" {
		t.Errorf("got %d ns and %v", s.EndTimestamp()-s.StartTimestamp(), s.Attributes().AsRaw())
	}
}

func TestJaegerAsElasticsearchHoldsIt(t *testing.T) {
	hit := func(span string) string {
		return `{"_index":"jaeger-span","_source":{"traceID":"cafe",` + span +
			`,"startTimeMillis":1,"process":{"serviceName":"shop","tag":{"host@name":"h"}}}}`
	}
	answer := `{"took":1,"hits":{"total":{"value":2},"hits":[` +
		hit(`"spanID":"b2","operationName":"SELECT cart","startTime":1700000000010000,"duration":60000,`+
			`"references":[{"refType":"CHILD_OF","spanID":"a1"}],"tag":{"error":true,"db@system":"sql"},`+
			`"tags":[{"key":"rows","type":"int64","value":"3"}]`) + "," +
		hit(`"spanID":"a1","operationName":"GET /cart","startTime":1700000000000000,"duration":100000`) + `]}}`
	for _, text := range []string{answer, pretty(answer)} {
		spans, _ := wantCart(t, text, "")
		got := fmt.Sprint(spans[0].Attributes().AsRaw(), spans[0].Resource.Resource().Attributes().AsRaw())
		if want := "map[db.system:sql rows:3] map[host.name:h service.name:shop]"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPrintoutsAreRefusedWithTheExporterToUse(t *testing.T) {
	for text, want := range map[string][2]string{
		"{\n  traceId: 'cafe',\n  parentSpanContext: undefined\n}":     {"JavaScript", "exporter-trace-otlp"},
		"Activity.TraceId:   cafe\nActivity.SpanId:    a1":             {".NET", "AddOtlpExporter"},
		"#<struct OpenTelemetry::SDK::Trace::SpanData\n name=\"GET\">": {"Ruby", "opentelemetry-exporter-otlp"},
		"2023-11-14\tinfo\tResourceSpans #0\nSpan #0":                  {"debug exporter", "file exporter"},
		"INFO LoggingSpanExporter - 'GET' : cafe a1 [tracer: demo:]":   {"Java", "logging-otlp"},
	} {
		late := strings.Repeat("starting\n", 10_000) + carry(transports["Compose"], text)
		for _, log := range []string{text, late} {
			_, _, err := readText(t, log, "")
			if !errors.Is(err, input.ErrUnknownFormat) || !containsAll(err.Error(), want[:]...) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
		_, sum, err := readText(t, text+"\n"+goCart[0], "")
		if err != nil || !sum.Damaged || !containsAll(messages(sum), want[:]...) {
			t.Errorf("beside spans that are read, got %q and %v, want %q", sum.Warnings, err, want)
		}
	}
	_, _, err := readText(t, `{"Traces":[{"Segments":[{"Document":"{\"trace_id\":\"1-2-3\"}"}]}]}`, "")
	if !errors.Is(err, input.ErrUnknownFormat) || !containsAll(err.Error(), "AWS X-Ray", "OTLP exporter") {
		t.Errorf("got %v", err)
	}
}

func containsAll(text string, parts ...string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

func TestAValueThatIsNotUnderstoodIsNamedOnceWithACount(t *testing.T) {
	const damage, note = true, false
	for _, tc := range []struct {
		records        []string
		old, new, want string
		damage         bool
	}{
		{otlpCart, `"stringValue"`, `"textValue"`, "unknown type, in value.textValue", damage},
		{otlpCart, `{"stringValue":"shop"}`, `{"Value":{"Text":"shop"}}`, "in Value.Text", damage},
		{otlpCart, `{"stringValue":"shop"}`, `"shop"`, "in attributes.value", damage},
		{otlpCart, `"1700000000070000000"`, `"noon"`, "in spans.endTimeUnixNano", damage},
		{otlpCart, `"1700000000070000000"`, `{"seconds":1}`, "in spans.endTimeUnixNano", damage},
		{otlpCart, `"00000000000000a1"`, `"?"`, "in spans.parentSpanId", damage},
		{otlpCart, `"code":2`, `"code":"BAD"`, "in status.code", damage},
		{otlpCart, `{"code":2}`, `"error"`, "in spans.status", damage},
		{otlpCart, `"name"`, `"kind":"odd","name"`, "in spans.kind", damage},
		{otlpCart, `"parentSpanId"`, `"parentId"`, "unknown field spans.parentId", note},
		{otlpCart, `"scopeSpans"`, `"spans":[{}],"scopeSpans"`, "unknown field resourceSpans.spans", note},
		{goCart, `"Error"`, `"Bad"`, "in Status.Code", damage},
		{goCart, `"SpanKind":1`, `"SpanKind":"odd"`, "in SpanKind", damage},
		{goCart, `"SpanKind":1`, `"StatusCode":2`, "in StatusCode", damage},
		{goCart, `20.070Z`, `noon`, "in EndTime", damage},
		{goCart, `[1,2]`, `{}`, "in Attributes", damage},
		{goCart, `"SpanKind":1`, `"Links":[{}]`, "in Links", damage},
		{goCart, `"Status"`, `"State"`, "unknown field State", note},
		{jaegerCart, `CHILD_OF`, `SON_OF`, "in references.refType", damage},
		{jaegerCart, `60000`, `"long"`, "in spans.duration", damage},
		{jaegerCart, `60000`, `null`, "in spans.duration", damage},
		{goCart, `"SpanKind":1`, `"HasRemoteParent":"maybe"`, "in HasRemoteParent", damage},
		{jaegerCart, `"processID":"p1"`, `"processID":"p2"`, `processID "p2"`, damage},
		{jaegerCart, `"value":true`, `"vBool":true`, "unknown field tags.vBool", note},
		{jaegerCart, `"error"`, `"otel.status_code"`, "otel.status_code stays an attribute", note},
		{jaegerCart, `"error"`, `"span.kind"`, "span.kind stays an attribute", note},
		{pythonCart, `"ERROR"`, `"BAD"`, "in status.status_code", damage},
	} {
		faulty := edit(tc.records[:1], tc.old, tc.new) + "\n"
		_, sum, err := readText(t, strings.Repeat(faulty, 300)+tc.records[1], "")
		if err != nil || len(sum.Warnings) != 1 || sum.Damaged != tc.damage ||
			!containsAll(messages(sum), tc.want, "(300 times in all)") {
			t.Errorf("%s: got %q and %v, want %q", tc.new, sum.Warnings, err, tc.want)
		}
	}
}

func TestAnUnknownFieldOfProtobufIsNamed(t *testing.T) {
	unknown := protowire.AppendVarint(protowire.AppendTag(nil, 99, protowire.VarintType), 1)
	addUnknown := func(dst []byte, m *wire.Member, f wire.Field) ([]byte, bool) {
		if m.Message != wire.SpanMessage {
			return dst, false
		}
		return wire.AppendBytes(dst, f.Tag, string(f.Content)+string(unknown)), true
	}
	request := wire.RequestMessage.Rewrite(nil, []byte(asProto(tracegen.Trace(tracegen.Chain(3)...))), addUnknown)
	_, sum, err := readText(t, string(request), "")
	if err != nil || sum.Damaged || messages(sum) != "ignored the unknown field 99 of spans (3 times in all)" {
		t.Errorf("got %q and %v", sum.Warnings, err)
	}
}

func TestARequestMayStartWithEmptyResources(t *testing.T) {
	for _, empty := range []string{pb(1), pb(1, pb(1)), pb(1) + pb(1, pb(1))} {
		request := empty + pbSpan()
		frame := string([]byte{0, 0, 0, byte(len(request))}) + request
		for want, data := range map[string]string{"otlp-proto": request, "otlp-framed": frame} {
			_, sum, err := read(t, data)
			if err != nil || sum.Damaged || sum.Spans != 1 || sum.Format.Name != want {
				t.Errorf("% x: got %d spans as %s, %v and %v", data, sum.Spans, sum.Format.Name, sum.Warnings, err)
			}
		}
	}
}
