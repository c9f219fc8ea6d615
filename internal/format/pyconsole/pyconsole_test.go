package pyconsole_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/pyconsole"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// printed returns what the real SDK printed. It was made in testdata, with
//
//	pip install opentelemetry-sdk==1.46.2 && python shop.py > shop.txt
//
// and the tests take the values that they expect from shop.py.
func printed(tb testing.TB) string {
	text, err := os.ReadFile("testdata/shop.txt")
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func read(t *testing.T, text string) ([]spantest.Span, []format.Warning) {
	t.Helper()
	var sink formattest.Sink
	if err := pyconsole.Format.Read(strings.NewReader(text), format.DefaultOptions(), &sink); err != nil {
		t.Fatal(err)
	}
	return spantest.Spans(sink.Batches...), sink.Warnings
}

func TestReadsWhatTheSDKPrints(t *testing.T) {
	spans, warnings := read(t, printed(t))
	if diff := cmp.Diff([]format.Warning{format.Note("skipped 2 lines of other output")}, warnings); diff != "" {
		t.Error(diff)
	}
	var got []string
	for _, s := range spans {
		got = append(got, fmt.Sprintln(s.Name(), s.TraceID(), s.SpanID(), s.ParentSpanID(), s.Kind(),
			uint64(s.StartTimestamp()), uint64(s.EndTimestamp()), s.Status().Code(), s.Status().Message(),
			s.TraceState().AsRaw(), s.Resource.Resource().Attributes().AsRaw()))
	}
	const trace = " 00000000000000000000000000000abc "
	const rest = " vendor=it's {a},other=b map[process.pid:7 service.name:shop]\n"
	want := []string{
		"SELECT cart" + trace + "0000000000000002 0000000000000001 Client " +
			"1700000000010000000 1700000000070000000 Error timeout" + rest,
		"GET /cart" + trace + "0000000000000001 00000000000000f0 Server " +
			"1700000000000000000 1700000000100000000 Ok " + rest,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}

	wantAttributes := map[string]any{
		"text": `naïve "世界" 🙂 NaN`, "big": int64(1<<53 + 1), "whole": 2.0, "yes": true,
		"digits": []any{"1", "2"}, "numbers": []any{int64(1), int64(2)}, "nan": "NaN", "floor": "-Infinity",
	}
	if diff := cmp.Diff(wantAttributes, spans[1].Attributes().AsRaw()); diff != "" {
		t.Error(diff)
	}
	event, link := spans[0].Events().At(0), spans[0].Links().At(0)
	inner := fmt.Sprintln(event.Name(), uint64(event.Timestamp()), event.Attributes().AsRaw(),
		link.TraceID(), link.SpanID(), link.Attributes().AsRaw())
	const wantInner = "retry 1700000000020000000 map[attempt:2] " +
		"00000000000000000000000000000def 0000000000000009 map[why:batch]\n"
	if inner != wantInner {
		t.Errorf("got  %swant %s", inner, wantInner)
	}
}

func TestAValueThatIsNotUnderstoodIsNamed(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{"SpanKind.CLIENT", "SpanKind.ODD", `"SpanKind.ODD" is unknown, in kind`},
		{`"ERROR"`, `"BAD"`, `"BAD" is unknown, in status.status_code`},
		{`"parent_id": "0x0`, `"parent_id": "0xz`, "in parent_id"},
		{`"timestamp": "2023`, `"timestamp": "x`, "in events.timestamp"},
		{`"trace_state": "[]"`, `"trace_state": "?"`, "in context.trace_state"},
		{`"kind"`, `"novelty": 1, "kind"`, "unknown field novelty"},
	} {
		_, warnings := read(t, strings.Replace(printed(t), tc.old, tc.new, 1))
		if len(warnings) != 2 || !strings.HasSuffix(warnings[0].Message, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.new, warnings, tc.want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(printed(f)))
	f.Fuzz(formattest.Survives(pyconsole.Format.Read))
}

func TestEachResourceKeepsItsSchemaURL(t *testing.T) {
	const base = "https://opentelemetry.io/schemas/"
	spans, _ := read(t, strings.Replace(printed(t), base+"1.21.0", base+"1.4.0", 1))
	var got []string
	for _, s := range spans {
		got = append(got, s.Resource.SchemaUrl())
	}
	if diff := cmp.Diff([]string{base + "1.4.0", base + "1.21.0"}, got); diff != "" {
		t.Error(diff)
	}
}
