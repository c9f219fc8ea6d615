package geckofile_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/geckofile"
)

// literals are in stored profiles, so their spelling must not change.
var literals = map[string]any{
	`null`:                 nil,
	`true`:                 true,
	`false`:                false,
	`12`:                   int64(12),
	`-9223372036854775808`: int64(math.MinInt64),
	`12.0`:                 12.0,
	`0.1`:                  0.1,
	`1e+300`:               1e300,
	`NaN`:                  math.NaN(),
	`+Inf`:                 math.Inf(1),
	`-Inf`:                 math.Inf(-1),
	`""`:                   "",
	`"12"`:                 "12",
	`"é, \"]\n\x00"`:       "é, \"]\n\x00",
	`0xcafe`:               []byte{0xca, 0xfe},
	`[]`:                   []any{},
	`[1, [2.0, null], ""]`: []any{int64(1), []any{2.0, nil}, ""},
	`{}`:                   map[string]any{},
	`{"a: b": {"": 0x01}}`: map[string]any{"a: b": map[string]any{"": []byte{1}}},
}

var checkDepth = format.Limits{MaxDepth: 3}.CheckDepth

func anyNumber() error { return nil }

// spanAttributes returns what fill makes, in the form that the writer has.
func spanAttributes(fill func(pcommon.Map)) spantree.Attributes {
	td := ptrace.NewTraces()
	span := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	fill(span.Attributes())
	var builder spantree.Builder
	builder.Add(td)
	return builder.Build().Span(0).Attributes()
}

func literalOf(t *testing.T, raw any) string {
	t.Helper()
	attrs := spanAttributes(func(m pcommon.Map) {
		if err := m.PutEmpty("key").FromRaw(raw); err != nil {
			t.Fatal(err)
		}
	})
	value, _ := attrs.Get("key")
	return string(geckofile.AppendLiteral(nil, value))
}

func TestALiteralShowsItsType(t *testing.T) {
	for want, raw := range literals {
		if got := literalOf(t, raw); got != want {
			t.Errorf("%#v is written as %s, want %s", raw, got, want)
		}
	}
}

func TestALiteralReadsBackWithItsType(t *testing.T) {
	for text, want := range literals {
		got := pcommon.NewValueEmpty()
		if err := geckofile.ParseLiteral(got, text, checkDepth, anyNumber); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if diff := cmp.Diff(want, got.AsRaw(), cmpopts.EquateNaNs()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", text, diff)
		}
	}
}

func TestInvalidUTF8IsReplacedInALiteral(t *testing.T) {
	if got, want := literalOf(t, "a\xffb"), "\"a\uFFFDb\""; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAMapKeepsItsOrderAndItsRepeatedKeys(t *testing.T) {
	const text = `{"z": 1, "a": 2, "z": 3}`
	attrs := spanAttributes(func(m pcommon.Map) {
		value := pcommon.NewValueEmpty()
		if err := geckofile.ParseLiteral(value, text, checkDepth, anyNumber); err != nil {
			t.Fatal(err)
		}
		value.Map().MoveTo(m)
	})
	if got := string(geckofile.AppendMapLiteral([]byte("before "), attrs)); got != "before "+text {
		t.Errorf("got %s, want %s after what was there", got, text)
	}
}

func TestABrokenLiteralIsRefused(t *testing.T) {
	for _, text := range []string{
		``, `word`, `0xabc`, `"open`, `"a" "b"`, `1]`, `[1`, `[1,2]`, `[1, ]`, `{a: 1}`, `{"a" 1}`, `{"a": 1`,
	} {
		err := geckofile.ParseLiteral(pcommon.NewValueEmpty(), text, checkDepth, anyNumber)
		if err == nil || !strings.HasPrefix(err.Error(), "not a value: ") {
			t.Errorf("%s: got %v, want a refusal", text, err)
		}
	}
}

func TestALiteralNestsNoDeeperThanTheLimit(t *testing.T) {
	for text, want := range map[string]bool{
		`[{"a": []}, [[]]]`:          false,
		`[{"a": [{}]}]`:              true,
		strings.Repeat("[", 100_000): true,
	} {
		err := geckofile.ParseLiteral(pcommon.NewValueEmpty(), text, checkDepth, anyNumber)
		if _, refused := errors.AsType[*format.LimitError](err); refused != want || (err != nil) != want {
			t.Errorf("%.20s: got %v", text, err)
		}
	}
}
