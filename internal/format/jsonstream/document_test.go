package jsonstream_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

func document(text string) *jsonstream.Decoder {
	return jsonstream.NewDocument(strings.NewReader(text), defaultLimits)
}

// walk enters every object and array, and returns the names and scalars.
func walk(d *jsonstream.Decoder) (parts []string) {
	switch d.Kind() {
	case '{':
		for name := range d.Object() {
			parts = append(parts, string(name))
			parts = append(parts, walk(d)...)
		}
	case '[':
		for range d.Array() {
			parts = append(parts, walk(d)...)
		}
	default:
		parts = append(parts, d.Str())
	}
	return parts
}

const nested = `{"a": [1, {"b\t": true}], "c": "d"}`

func TestADocumentIsWalkedInOrder(t *testing.T) {
	d := document(nested)
	if got, want := strings.Join(walk(d), "|"), "a|1|b\t|true|c|d"; got != want || d.Err() != nil {
		t.Errorf("got %q and %v, want %q", got, d.Err(), want)
	}
	if d.Offset() != int64(len(nested)) {
		t.Errorf("the offset is %d, want %d", d.Offset(), len(nested))
	}
}

func TestEveryCutOfADocumentIsAnUnexpectedEnd(t *testing.T) {
	for n := range len(nested) {
		d := document(nested[:n])
		walk(d)
		syntax, ok := errors.AsType[*jsontext.SyntacticError](d.Err())
		if !ok || !errors.Is(syntax, io.ErrUnexpectedEOF) || syntax.ByteOffset > int64(n) {
			t.Errorf("cut at %d: got %v", n, d.Err())
		}
	}
}

func TestADocumentSkipsValuesOfTheWrongKind(t *testing.T) {
	d := document(`[1] {"a": 1} {"b": 2} "next"`)
	for name := range d.Object() {
		t.Errorf("an array has the member %q", name)
	}
	for range d.Array() {
		t.Fatal("an object has an element")
	}
	if object, next := d.Str(), d.Str(); object != "" || next != "next" || d.Failed() {
		t.Errorf("got %q, %q and %v, want nothing for the object and then the string", object, next, d.Err())
	}
}

func TestTheFirstFailureOfADocumentSticks(t *testing.T) {
	d := document("?\n{\"a\": 1}")
	d.Skip()
	d.Stop(errors.New("a later failure"))
	if d.Kind() != 0 || d.Raw() != nil || d.Str() != "" || d.Finish() {
		t.Error("a read after the failure gave something")
	}
	if _, ok := errors.AsType[*jsontext.SyntacticError](d.Err()); !ok || !bytes.HasPrefix(d.Unread(), []byte("?")) {
		t.Errorf("got %v before %q, want broken syntax before the question mark", d.Err(), d.Unread())
	}
}

func TestFinishTellsWhatFollowsADocument(t *testing.T) {
	for _, tc := range []struct {
		after            string
		moreJSON, failed bool
	}{
		{after: " \r\n"},
		{after: "\n{}", moreJSON: true},
		{after: "exit 0", failed: true},
	} {
		d := document("{}" + tc.after)
		d.Skip()
		if got := d.Finish(); got != tc.moreJSON || d.Failed() != tc.failed {
			t.Errorf("%+v: got %v and %v", tc, got, d.Err())
		}
	}
}

func TestDepthOfADocument(t *testing.T) {
	enter := func(d *jsonstream.Decoder) { walk(d) }
	skip := (*jsonstream.Decoder).Skip
	for _, tc := range []struct {
		name    string
		read    func(*jsonstream.Decoder)
		depth   int
		refused bool
	}{
		{"entered at the limit", enter, 100, false},
		{"entered past the limit", enter, 101, true},
		{"skipped past the limit", skip, 101, false},
		{"skipped past the library's limit", skip, 10_001, true},
	} {
		d := document(strings.Repeat("[", tc.depth) + strings.Repeat("]", tc.depth))
		tc.read(d)
		_, refused := errors.AsType[*format.LimitError](d.Err())
		if refused != tc.refused || d.Failed() != tc.refused {
			t.Errorf("%s: got %v", tc.name, d.Err())
		}
	}
}

func TestWalkingAllocatesNothing(t *testing.T) {
	const runs = 100
	text := strings.Repeat(`{"row": [1, 2.5, null], "text": "a\nb", "rest": {"a": []}}`, runs+1)
	d := jsonstream.NewDocument(bytes.NewBufferString(text), defaultLimits)
	allocs := testing.AllocsPerRun(runs, func() {
		for name := range d.Object() {
			switch string(name) {
			case "row":
				for range d.Array() {
					d.Number()
				}
			case "text":
				d.Text()
			default:
				d.Skip()
			}
		}
	})
	if allocs != 0 || d.Failed() {
		t.Errorf("got %v allocations an object, and %v", allocs, d.Err())
	}
}
