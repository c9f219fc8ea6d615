package otlp_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/otlp"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

type readFunc func(io.Reader, format.Options, format.Sink) error

func read(t *testing.T, read readFunc, data string) ([]spantest.Span, []format.Warning) {
	t.Helper()
	var sink formattest.Sink
	if err := read(strings.NewReader(data), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return spantest.Spans(sink.Batches...), sink.Warnings
}

func names(spans []spantest.Span) string {
	var all []string
	for _, s := range spans {
		all = append(all, s.Name())
	}
	return strings.Join(all, " ")
}

const (
	spanJSON = `{"traceId":"5b8efff798038103d269b633813fc60c","spanId":"eee19b7ec3c1b174","name":"a",` +
		`"kind":2,"startTimeUnixNano":"1544712660000000001","status":{"code":2}}`
	resourceJSON = `{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"shop"}}]},` +
		`"scopeSpans":[{"scope":{"name":"lib"},"spans":[` + spanJSON + `]}]}`
	requestJSON = `{"resourceSpans":[` + resourceJSON + `]}`
)

func request(name string) string { return strings.Replace(requestJSON, `"a"`, `"`+name+`"`, 1) }

func TestJSONFormsGiveTheSameSpan(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(requestJSON) }
	for name, data := range map[string]string{
		"plain":                requestJSON,
		"pretty, not indented": edit("{", "{\n", "[", "[\n", ",", ",\n"),
		"in an array":          "[\n" + requestJSON + "\n]",
		"CRLF and blank lines": "\r\n\r\n" + requestJSON + "\r\n\r\n",
		"upper-case ids":       edit("eee19b7ec3c1b174", "EEE19B7EC3C1B174"),
		"base64 ids": edit("5b8efff798038103d269b633813fc60c", "W47/95gDgQPSabYzgT/GDA==",
			"eee19b7ec3c1b174", "7uGbfsPBsXQ="),
		"URL base64 ids": edit("5b8efff798038103d269b633813fc60c", "W47_95gDgQPSabYzgT_GDA"),
		"enum names": edit(`"kind":2`, `"kind":"SPAN_KIND_SERVER"`,
			`"code":2`, `"code":"STATUS_CODE_ERROR"`),
		"snake_case": edit("resourceSpans", "resource_spans", "scopeSpans", "scope_spans",
			"traceId", "trace_id", "startTimeUnixNano", "start_time_unix_nano", "stringValue", "string_value"),
		"bare time":             edit(`"1544712660000000001"`, "1544712660000000001"),
		"time with an exponent": edit(`"1544712660000000001"`, "1.544712660000000001e18"),
		"nulls": edit(`"name":"a"`,
			`"name":"a","parentSpanId":"","links":null,"flags":null,"new":null`),
		"Tempo":    edit("resourceSpans", "batches"),
		"Tempo v2": `{"trace":` + requestJSON + `,"metrics":{}}`,
		"old names": edit("scopeSpans", "instrumentationLibrarySpans",
			`"scope"`, `"instrumentationLibrary"`),
		"Jaeger v3":     `{"result":` + requestJSON + `}`,
		"bare resource": resourceJSON,
		"resource last": `{"scopeSpans":[{"spans":[` + spanJSON + `],"scope":{"name":"lib"}}],` +
			`"resource":{"attributes":[{"value":{"stringValue":"shop"},"key":"service.name"}]}}`,
	} {
		t.Run(name, func(t *testing.T) {
			spans, warnings := read(t, otlp.ReadJSON, data)
			if !otlp.DetectJSON([]byte(data)) || otlp.DetectProto([]byte(data)) || otlp.DetectFramed([]byte(data)) {
				t.Error("it is not told as JSON alone")
			}
			if len(spans) != 1 || len(warnings) > 0 {
				t.Fatalf("got %d spans and %v", len(spans), warnings)
			}
			s := spans[0]
			got := fmt.Sprintln(s.Service(), s.Scope.Scope().Name(), s.TraceID(), s.SpanID(), s.Name(), s.Kind(),
				uint64(s.StartTimestamp()), s.Status().Code())
			const want = "shop lib 5b8efff798038103d269b633813fc60c eee19b7ec3c1b174 " +
				"a Server 1544712660000000001 Error\n"
			if got != want {
				t.Errorf("got  %swant %s", got, want)
			}
		})
	}
}

func TestJSONKeepsWhatIsIntact(t *testing.T) {
	a, b, c := request("a"), request("b"), request("c")
	cutAt := func(s, before string) string { return strings.Split(s, before)[0] }
	second := len(a) + 1
	for name, tc := range map[string]struct{ data, spans, warning string }{
		"concatenated": {a + b + c, "a b c", ""},
		"other signals": {a + "\n" + `{"resourceMetrics":[{}]}` + "\n" +
			`{"resourceLogs":[]}` + "\n" + `{"resourceLogs":[]}` + "\n" + b,
			"a b", "skipped 1 record of metrics|skipped 2 records of logs"},
		"other JSON":     {"[" + a + `,{"level":"info"}]`, "a", "skipped 1 record of JSON other than OTLP traces"},
		"JSON log line":  {a + "\n" + `{"level":"info"}`, "a", "skipped 1 line of other output"},
		"last line cut":  {a + "\n" + b[:1], "a", fmt.Sprintf("byte %d: line 2: skipped the remains", second)},
		"cut in a span":  {a + "\n" + cutAt(b, `,"kind`), "a", "line 2: the JSON is cut short"},
		"cut in a text":  {a + "\n" + cutAt(b, "hop") + "\n" + c, "a c", "line 2: broken JSON"},
		"cut at a list":  {a + "\n" + cutAt(b, `{"traceId`) + "\n" + c, "a c", "line 2: the JSON is cut short"},
		"first line cut": {cutAt(a, `,"kind`) + "\n" + b, "b", "line 1: the JSON is cut short"},
		"document cut":   {cutAt(strings.Replace(a, spanJSON, spanJSON+`,{"name":"b"}`, 1), `"b"`), "a", "cut short"},
		"log line":       {a + "\n2026/01/02 listening\n" + b, "a b", "skipped 1 line of other output"},
		"short id": {a + "\n" + strings.Replace(b, "eee19b7ec3c1b174", "a1", 1) + "\n" + c,
			"a c", `line 2: span id "a1" has 2 hex digits, want 16`},
		"bad time": {strings.Replace(a, "1544712660000000001", "noon", 1), "a", `"noon" is not a whole number`},
	} {
		t.Run(name, func(t *testing.T) {
			// One byte at a time shows that nothing rests on where reads end.
			slowly := func(r io.Reader, opt format.Options, sink format.Sink) error {
				return otlp.ReadJSON(iotest.OneByteReader(r), opt, sink)
			}
			for _, reader := range []readFunc{otlp.ReadJSON, slowly} {
				spans, warnings := read(t, reader, tc.data)
				if got := names(spans); got != tc.spans {
					t.Errorf("got the spans %q, want %q", got, tc.spans)
				}
				wantWarnings(t, warnings, tc.warning)
			}
		})
	}
}

// wantWarnings takes a part of each warning, joined by bars.
func wantWarnings(t *testing.T, warnings []format.Warning, parts string) {
	t.Helper()
	want := strings.FieldsFunc(parts, func(r rune) bool { return r == '|' })
	if len(warnings) != len(want) {
		t.Fatalf("got the warnings %q, want %q", warnings, want)
	}
	for i, w := range warnings {
		if !strings.Contains(w.String(), want[i]) {
			t.Errorf("got the warning %q, want %q", w, want[i])
		}
	}
}

func withValue(value string) string {
	return strings.Replace(requestJSON, `"kind"`, `"attributes":[{"key":"k","value":`+value+`}],"kind"`, 1)
}

func TestJSONValues(t *testing.T) {
	for value, want := range map[string]any{
		`{"intValue":"-9223372036854775808"}`: int64(math.MinInt64),
		`{"intValue":9007199254740993}`:       int64(9007199254740993),
		`{"intValue":"18446744073709551615"}`: "18446744073709551615",
		`{"doubleValue":"-Infinity"}`:         math.Inf(-1),
		`{"doubleValue":null}`:                nil,
		`{"boolValue":false}`:                 false,
		`{"bytesValue":"AQI="}`:               []byte{1, 2},
		`{"stringValue":"\u00e9\n"}`:          "é\n",
		`{"arrayValue":{"values":[{},{"kvlistValue":{"values":[{"key":"x","value":{"doubleValue":1.5}}]}}]}}`: []any{
			nil, map[string]any{"x": 1.5},
		},
	} {
		spans, warnings := read(t, otlp.ReadJSON, withValue(value))
		if diff := cmp.Diff(map[string]any{"k": want}, spans[0].Attributes().AsRaw()); diff != "" || len(warnings) > 0 {
			t.Errorf("%s: %v\n%s", value, warnings, diff)
		}
	}
	spans, _ := read(t, otlp.ReadJSON, withValue(`{"doubleValue":"NaN"}`))
	if v, _ := spans[0].Attributes().Get("k"); v.Type() != pcommon.ValueTypeDouble || !math.IsNaN(v.Double()) {
		t.Errorf("NaN became %v", v.AsRaw())
	}
}

func TestABareNaNIsNamedAndCostsOnlyItsLine(t *testing.T) {
	for _, word := range []string{"NaN", "Infinity", "-Infinity", "nan", "-inf"} {
		line := withValue(`{"doubleValue": ` + word + `}`)
		at := strings.Index(line, ": "+word) + 2
		// Some padding puts the word across two reads.
		for padding := range 600 {
			var sink formattest.Sink
			data := strings.Repeat(" ", padding) + line + "\n" + request("b")
			err := otlp.ReadJSON(strings.NewReader(data), format.DefaultOptions(), &sink)
			if w := sink.Warnings; err != nil || names(spantest.Spans(sink.Batches...)) != "b" || len(w) != 1 ||
				w[0].Offset != int64(padding+at) ||
				!strings.Contains(w[0].Message, "no bare "+word+"; put it in quotes") {
				t.Fatalf("%s after %d spaces: got %v, %v", word, padding, w, err)
			}
		}
	}
}

func wantLimit(t *testing.T, err error, setting string) {
	t.Helper()
	if limit, ok := errors.AsType[*format.LimitError](err); !ok || limit.Setting != setting {
		t.Errorf("got %v, want the limit %s", err, setting)
	}
}

func TestJSONLimits(t *testing.T) {
	opt := format.DefaultOptions()
	opt.MaxRecordBytes = 64 << 10
	for data, setting := range map[string]string{
		withValue(strings.Repeat(`{"arrayValue":{"values":[`, 1000)):                "max-depth",
		`{"resourceSpans":[],"unknown":` + strings.Repeat("[", 1000):                "max-depth",
		withValue(`{"stringValue":"` + strings.Repeat("x", 1<<17) + `"}`):           "max-record-bytes",
		`{"resourceSpans":[` + strings.Repeat(" ", 1<<17):                           "max-record-bytes",
		`{"scopeSpans":[{"spans":[` + strings.Repeat(spanJSON+",", 2000) + `{}]}]}`: "max-record-bytes",
	} {
		wantLimit(t, otlp.ReadJSON(strings.NewReader(data), opt, new(formattest.Sink)), setting)
	}
}

func FuzzReadJSON(f *testing.F) {
	f.Add([]byte(requestJSON + "\n" + `{"resourceLogs":[]}`))
	f.Add([]byte(withValue(`{"kvlistValue":{"values":[{"key":"x","value":{"bytesValue":"AQI="}}]}}`)))
	f.Fuzz(formattest.Survives(otlp.ReadJSON))
}
