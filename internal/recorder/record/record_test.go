package record_test

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/spanmark/spanmark/internal/recorder/record"
)

// The bytes that these tests expect are written out from docs/recording-format.md.

var (
	ids    = record.IDs{Trace: trace.TraceID{0xa1, 15: 0xa2}, Span: trace.SpanID{0xb1, 7: 0xb2}}
	parent = trace.SpanID{0xc1, 7: 0xc2}
)

const idsHex = "a10000000000000000000000000000a2 b1000000000000b2"

// fromHex joins its parts, and ignores spaces.
func fromHex(parts ...string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(strings.Join(parts, ""), " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	asText := cmp.Transformer("text", func(v attribute.Value) string { return v.Type().String() + " " + v.String() })
	if diff := cmp.Diff(want, got, protocmp.Transform(), asText); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func unmarshal(t *testing.T, encoded []byte, into proto.Message) {
	t.Helper()
	if err := proto.Unmarshal(encoded, into); err != nil {
		t.Fatal(err)
	}
}

func TestTheFirstByteIsTheKind(t *testing.T) {
	var names, markers []string
	for first := range byte(19) {
		kind := record.KindOf([]byte{first, 0xff})
		names = append(names, kind.String())
		if kind.IsMarker() {
			markers = append(markers, kind.String())
		}
	}
	equal(t, "kinds", strings.Join(names, " "),
		"empty span instant interval start end begin finish resource scope type symbol entity kept stacks "+
			"decision pack explained kind 18")
	equal(t, "kinds of marker", strings.Join(markers, " "), "instant interval start end begin finish")
	equal(t, "the kind of no bytes", record.KindOf(nil), 0)
}

func TestDescribeGivesTheLastTimeAndTheTrace(t *testing.T) {
	open := record.StartSpan(nil, &ids, &record.SpanHead{Start: 10})
	ended := record.StartSpan(nil, &ids, &record.SpanHead{Start: 10})
	ended.SetEnd(30)
	interval := record.MarkerHead{Kind: record.KindInterval, Time: 10, End: 20}
	interval.SetParent(&ids, true)
	begin := record.MarkerHead{Kind: record.KindBegin, Time: 10}

	type description struct {
		Last  int64
		Trace trace.TraceID
		OK    bool
	}
	for name, c := range map[string]struct {
		payload []byte
		want    description
	}{
		"open span":    {open, description{10, ids.Trace, true}},
		"ended span":   {ended, description{30, ids.Trace, true}},
		"interval":     {encode(interval, nil), description{20, ids.Trace, true}},
		"open begin":   {encode(begin, nil), description{Last: 10, OK: true}},
		"a definition": {record.DefineType(1, record.Type{Name: strings.Repeat("long", 50)}), description{}},
		"nothing":      {nil, description{}},
	} {
		var got description
		got.Last, got.Trace, got.OK = record.Describe(c.payload)
		equal(t, name, got, c.want)
	}
}
