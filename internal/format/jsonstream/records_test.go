package jsonstream_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
)

var defaultLimits = format.DefaultOptions().Limits

// A result is what reading records gave.
type result struct {
	// IDs has the member "id" of each record that was delivered with one.
	IDs      []string
	Warnings []string
}

func readIDs(r io.Reader, limits format.Limits) (result, error) {
	var got result
	var sink formattest.Sink
	err := jsonstream.Read(r, limits, &sink, func(d *jsonstream.Decoder) {
		id := ""
		for name := range d.Object() {
			if string(name) == "id" {
				id = d.Str()
			} else {
				d.Skip()
			}
		}
		d.Deliver(func() error {
			if id != "" {
				got.IDs = append(got.IDs, id)
			}
			return nil
		})
	})
	for _, w := range sink.Warnings {
		got.Warnings = append(got.Warnings, w.String())
	}
	return got, err
}

// wantRecords reads text at once and a byte at a time, which must not differ.
func wantRecords(t *testing.T, text string, want result) {
	t.Helper()
	for _, r := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text))} {
		got, err := readIDs(r, defaultLimits)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q from a %T (-want +got):\n%s", text, r, diff)
		}
	}
}

func TestRecordsMayBeLaidOutInAnyWay(t *testing.T) {
	for _, text := range []string{
		"{\"id\":1}\n{\"id\":2}\n",
		"{\"id\":1}\r\n\r\n{\"id\":2}",
		`{"id":1}{"id":2}`,
		`{"id":1} null {"id":2}`,
		"{\n  \"id\": 1\n}\n{\n  \"id\": 2\n}\n",
		"{\"list\":[\n{\"id\":8},\n{\"id\":9}\n],\"id\":1}\n{\"id\":2}",
		`{"id":0,"id":1}{"\u0069d":"2"}`,
	} {
		wantRecords(t, text, result{IDs: []string{"1", "2"}})
	}
}

func TestReadingResumesAtTheRecordAfterTheDamage(t *testing.T) {
	const first, last = "{\"id\":1}\n", "\n{\"id\":3}\n" // The damaged line starts at byte 9.
	for line, warning := range map[string]string{
		`{"a":[1,`:    "byte 16: line 2: the JSON is cut short", // After the last whole token.
		`starting up`: "skipped 1 line of other output",
		`{"a":?}`:     "byte 14: line 2: broken JSON: invalid character '?' at start of value",
		`{"id":[2]}`:  "byte 18: line 2: found an object or an array where a string or a number belongs, in id",
		`[{"id":2}]`:  "byte 19: line 2: found another kind of value where an object belongs",
	} {
		wantRecords(t, first+line+last, result{IDs: []string{"1", "3"}, Warnings: []string{warning}})
	}
}

func TestABareNaNOrInfinityGetsAdvice(t *testing.T) {
	for _, word := range []string{"NaN", "-Infinity", "inf"} {
		got, err := readIDs(strings.NewReader(`{"a":`+word+`}`), defaultLimits)
		want := "byte 5: line 1: broken JSON: it has no bare " + word + "; put it in quotes"
		if err != nil || len(got.Warnings) != 1 || !strings.HasPrefix(got.Warnings[0], want) {
			t.Errorf("got %q and %v, want %q", got.Warnings, err, want)
		}
	}
}

func TestTheIntactPartOfACutRecordIsDelivered(t *testing.T) {
	want := result{IDs: []string{"1"}, Warnings: []string{"byte 11: line 1: the JSON is cut short"}}
	wantRecords(t, `{"id":1,"a":"xy`, want)
}

func TestALimitEndsTheReadingEvenInASkippedValue(t *testing.T) {
	limits := format.Limits{MaxDepth: 3, MaxRecordBytes: 1000}
	for value, setting := range map[string]string{
		`[[[]]]`:                              format.SettingMaxDepth,
		`"` + strings.Repeat("x", 5000) + `"`: format.SettingMaxRecordBytes,
	} {
		text := "{\"id\":1,\"a\":[[]]}\n{\"id\":2,\"a\":" + value + "}\n{\"id\":3}"
		got, err := readIDs(strings.NewReader(text), limits)
		if limit, ok := errors.AsType[*format.LimitError](err); !ok || limit.Setting != setting {
			t.Errorf("got %v, want the limit %s", err, setting)
		}
		if diff := cmp.Diff(result{IDs: []string{"1"}}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", setting, diff)
		}
	}
}

func TestARecordMayBeLongerThanTheLimitIfItsPartsAreNot(t *testing.T) {
	text := `{"a":[` + strings.Repeat("1,", 5000) + `1],"id":1}`
	got, err := readIDs(strings.NewReader(text), format.Limits{MaxDepth: 3, MaxRecordBytes: 1000})
	if err != nil || len(got.IDs) != 1 {
		t.Errorf("got %v and %v, want one record", got, err)
	}
}

func TestAFailedInputIsAnErrorAndNotDamage(t *testing.T) {
	failure := errors.New("the disk is gone")
	r := io.MultiReader(strings.NewReader(`{"id":1}{"id":2,`), iotest.ErrReader(failure))
	got, err := readIDs(r, defaultLimits)
	if !errors.Is(err, failure) {
		t.Errorf("got %v, want %v", err, failure)
	}
	if diff := cmp.Diff(result{IDs: []string{"1"}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheCallerCanEndTheReading(t *testing.T) {
	enough := errors.New("enough")
	for name, end := range map[string]func(*jsonstream.Decoder){
		"Stop":    func(d *jsonstream.Decoder) { d.Stop(enough) },
		"Deliver": func(d *jsonstream.Decoder) { d.Deliver(func() error { return enough }) },
	} {
		records := 0
		count := func(d *jsonstream.Decoder) {
			records++
			d.Skip()
			end(d)
		}
		err := jsonstream.Read(strings.NewReader("{}\n{}\n"), defaultLimits, new(formattest.Sink), count)
		if !errors.Is(err, enough) || records != 1 {
			t.Errorf("%s: got %v after %d records, want %v after one", name, err, records, enough)
		}
	}
}

func TestHasKeyTellsANameFromAValue(t *testing.T) {
	for head, want := range map[string]bool{
		`{"spans":[`:               true,
		"{\"data\" \r\n: 1}":       true,
		`{"a":"spans","spans":1}`:  true,
		`{"a":"spans"}`:            false,
		`{"subspans":1,"Spans":2}`: false,
		`{"spans"`:                 false,
	} {
		if got := jsonstream.HasKey([]byte(head), "spans", "data"); got != want {
			t.Errorf("HasKey(%q) = %v, want %v", head, got, want)
		}
	}
}
