package jsonstream_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
)

// readScalar reads one value inside a record, and reports whether that gave a warning.
func readScalar[T any](t *testing.T, text string, read func(*jsonstream.Decoder) T) (value T, warned bool) {
	t.Helper()
	var sink formattest.Sink
	err := jsonstream.Read(strings.NewReader("["+text+"]"), defaultLimits, &sink, func(d *jsonstream.Decoder) {
		for range d.Array() {
			value = read(d)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	return value, len(sink.Warnings) > 0
}

func TestTextIsUnquotedOrAsWritten(t *testing.T) {
	for text, want := range map[string]string{
		`"plain"`:         "plain",
		`"a\"\\\n\u00e9"`: "a\"\\\né",
		`"\ud83d\ude00"`:  "😀",
		`"lone \ud83d"`:   "lone \uFFFD",
		"\"stray \xff\"":  "stray \xff",
		`1.50e3`:          "1.50e3",
		`false`:           "false",
		`null`:            "",
	} {
		if got, warned := readScalar(t, text, (*jsonstream.Decoder).Str); got != want || warned {
			t.Errorf("%s: got %q (warned: %v), want %q", text, got, warned, want)
		}
	}
}

func TestNumbersEqualThoseOfStrconv(t *testing.T) {
	texts := []string{"0", "-0.5", "1e3", "999999999999999", "9007199254740993", "0.0000000000001", "1798197818730.397"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		texts = append(texts, strconv.FormatFloat(random.ExpFloat64()*1e4, 'f', random.IntN(13), 64))
	}
	d := document(strings.Join(texts, " "))
	for _, text := range texts {
		want, err := strconv.ParseFloat(text, 64)
		if got := d.Number(); got != want || err != nil {
			t.Fatalf("%s reads as %v, want %v (%v)", text, got, want, err)
		}
	}
}

func TestWhatIsNoFiniteNumberReadsAsNaN(t *testing.T) {
	for _, text := range []string{`null`, `"1"`, `true`, `[1]`, `{"a":1}`, `1e999`} {
		if got, warned := readScalar(t, text, (*jsonstream.Decoder).Number); !math.IsNaN(got) || warned {
			t.Errorf("%s: got %v (warned: %v), want NaN in silence", text, got, warned)
		}
	}
}

func TestUintKeepsEveryDigit(t *testing.T) {
	for text, want := range map[string]uint64{
		`18446744073709551615`:    math.MaxUint64,
		`"1700000000000000001"`:   1700000000000000001,
		`1.700000000000000001e18`: 1700000000000000001,
		`12.0`:                    12,
		`null`:                    0,
	} {
		if got, warned := readScalar(t, text, (*jsonstream.Decoder).Uint); got != want || warned {
			t.Errorf("%s: got %d (warned: %v), want %d", text, got, warned, want)
		}
	}
}

func TestUintWarnsOfWhatDoesNotFit(t *testing.T) {
	for _, text := range []string{`-1`, `1.5`, `18446744073709551616`, `1e999999999`, `"soon"`, `"NaN"`, `true`} {
		if got, warned := readScalar(t, text, (*jsonstream.Decoder).Uint); got != 0 || !warned {
			t.Errorf("%s: got %d (warned: %v), want 0 and a warning", text, got, warned)
		}
	}
}

func TestWholeScalesWithoutRounding(t *testing.T) {
	if n, ok := jsonstream.Whole([]byte("1700000000000000.001"), 1000); !ok || n.String() != "1700000000000000001" {
		t.Errorf("got %v, %v", n, ok)
	}
	if n, ok := jsonstream.Whole([]byte("0.0001"), 1000); ok {
		t.Errorf("a tenth reads as %v", n)
	}
}

func TestHexIDRestoresLeadingZeros(t *testing.T) {
	for _, tc := range []struct {
		text string
		want [4]byte
		ok   bool
	}{
		{`"0a0B0c0d"`, [4]byte{10, 11, 12, 13}, true},
		{`"abc"`, [4]byte{0, 0, 0x0a, 0xbc}, true},
		{`""`, [4]byte{}, true},
		{`"123456789"`, [4]byte{}, false},
		{`"xyz"`, [4]byte{}, false},
	} {
		var id [4]byte
		ok, warned := readScalar(t, tc.text, func(d *jsonstream.Decoder) bool { return d.HexID(id[:], "id") })
		if id != tc.want || ok != tc.ok || warned == tc.ok {
			t.Errorf("%s: got %x, %v (warned: %v), want %x, %v", tc.text, id, ok, warned, tc.want, tc.ok)
		}
	}
}

func TestSetTypedKeepsAMisfitAsAString(t *testing.T) {
	for _, tc := range []struct {
		typ, text string
		want      any
	}{
		{"bool", "true", true},
		{"INT64", "-9007199254740993", int64(-9007199254740993)},
		{"int64", "-1e3", int64(-1000)},
		{"FLOAT64", "2", 2.0},
		{"binary", "AQI=", []byte{1, 2}},
		{"string", "7", "7"},
		{"BOOL", "maybe", "maybe"},
		{"int64", "9223372036854775808", "9223372036854775808"},
		{"float64", "much", "much"},
		{"BYTESLICE", "?", "?"},
	} {
		v := pcommon.NewValueEmpty()
		jsonstream.SetTyped(v, tc.typ, tc.text)
		if diff := cmp.Diff(tc.want, v.AsRaw()); diff != "" {
			t.Errorf("%s %q (-want +got):\n%s", tc.typ, tc.text, diff)
		}
	}
}
