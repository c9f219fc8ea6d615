package record_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

func number(n uint64) []byte { return binary.LittleEndian.AppendUint64(nil, n) }

func text(s string) []byte {
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(s))), s...)
}

// typeWith defines type 1, with a field for each letter of storage. The letter is the field's key.
func typeWith(storage string) []byte {
	schema := &marker.Schema{Type: "typed"}
	for _, letter := range storage {
		schema.Fields = append(schema.Fields, marker.Field{Key: string(letter)})
	}
	return record.DefineType(1, record.Type{Name: "typed", Schema: schema, Storage: storage})
}

func dictionary(t *testing.T, definitions ...[]byte) *record.Dictionary {
	t.Helper()
	d := record.NewDictionary()
	for _, definition := range definitions {
		if err := d.Add(definition); err != nil {
			t.Fatal(err)
		}
	}
	return d
}

const positionID = 0x0102

func decode(t *testing.T, d *record.Dictionary, m record.Marker) (out marker.Marker) {
	t.Helper()
	if err := d.Decode(m, positionID, &out); err != nil {
		t.Fatal(err)
	}
	return out
}

// decodeFields decodes a marker of type 1.
func decodeFields(t *testing.T, d *record.Dictionary, kind record.Kind, fields ...[]byte) []attribute.KeyValue {
	t.Helper()
	return decode(t, d, encode(record.MarkerHead{Kind: kind, Type: 1}, nil, fields...)).Fields
}

var incomplete = attribute.Bool("spanmark.incomplete", true)

func TestAMarkersIDComesFromItsPosition(t *testing.T) {
	// The formula of docs/recording-format.md gives this for 7 + 3 × 65536 + 48.
	id := record.PositionID(7, 3, 48)
	equal(t, "span id", record.SpanID(id).String(), "f7f375c183e9fe5b")
}

func TestEachKindDecodesToItsPhaseTimesAndID(t *testing.T) {
	d := dictionary(t, record.DefineType(1, record.Type{Name: "step", Category: "Network", Subcategory: "DNS"}))
	fromPosition, own := trace.SpanID{6: 1, 7: 2}, trace.SpanID{7: 9}
	for kind, c := range map[record.Kind]struct {
		phase           marker.Phase
		storedEnd, last int64
		id              trace.SpanID
	}{
		record.KindInstant:  {marker.Instant, 0, 10, fromPosition},
		record.KindInterval: {marker.Interval, 20, 20, fromPosition},
		record.KindStart:    {marker.Start, 0, 10, fromPosition},
		record.KindEnd:      {marker.End, 0, 10, fromPosition},
		record.KindBegin:    {marker.Start, 0, 10, own},
		record.KindFinish:   {marker.Interval, 20, 20, own},
	} {
		head := record.MarkerHead{Kind: kind, Type: 1, Time: 10, End: c.storedEnd, Thread: 4, ID: 9}
		head.SetParent(&ids, true)
		equal(t, kind.String(), decode(t, d, encode(head, nil)), marker.Marker{
			Name: "step", Category: "Network", Subcategory: "DNS",
			Phase: c.phase, Start: 10, End: c.last, ID: c.id, Trace: ids.Trace, Parent: ids.Span,
			Process: new(marker.Process), Thread: marker.Thread{ID: 4},
		})
	}
}

func TestTextsReplaceWhatTheTypeSays(t *testing.T) {
	d := dictionary(t,
		record.DefineType(1, record.Type{Name: "step", Category: "Network", Subcategory: "DNS"}),
		record.DefineSymbol(1, marker.Frame{Function: "main", File: "main.go", Line: 3}),
		record.DefineSymbol(2, marker.Frame{Function: "load"}))
	var texts record.Texts
	texts.Set(record.TextName, "own")
	texts.SetCategory("Database", "")
	texts.Set(record.TextWindow, "tab")
	texts.Set(record.TextKey, "k")
	texts.Set(record.TextTrack, "GPU")
	texts.Set(record.TextStack, string(fromHex("02000000 01000000")))
	m := encode(record.MarkerHead{Kind: record.KindStart, Type: 1, Thread: -2}, &texts)
	equal(t, "marker", decode(t, d, m), marker.Marker{
		Name: "own", Category: "Database", Window: "tab", Key: "k", Async: true, Stack: "load\nmain\n\tmain.go:3",
		Phase: marker.Start, ID: trace.SpanID{6: 1, 7: 2},
		Process: new(marker.Process), Thread: marker.Thread{ID: -2, Name: "GPU"},
	})
}

func TestEachStorageDecodesToItsAttribute(t *testing.T) {
	d := dictionary(t, typeWith("biufsxe"), record.DefineEntity(marker.Entity{ID: 5, Type: "pool", Name: "main"}))
	got := decodeFields(t, d, record.KindInstant,
		number(1), number(math.MaxUint64), number(math.MaxUint64), number(0x3fe0000000000000),
		text("é"), text("\x00\xff"), number(5))
	equal(t, "fields", got, []attribute.KeyValue{
		attribute.Bool("b", true),
		attribute.Int("i", -1),
		attribute.String("u", "18446744073709551615"), // OTLP has no unsigned numbers.
		attribute.Float64("f", 0.5),
		attribute.String("s", "é"),
		attribute.ByteSlice("x", []byte{0, 0xff}),
		attribute.Int("e.id", 5), attribute.String("e.name", "main"), attribute.String("e.type", "pool"),
	})
}

func TestZeroIsAValueExceptInAnEndAnEntityOrATime(t *testing.T) {
	d := dictionary(t, typeWith("buse"))
	zeros := [][]byte{number(0), number(0), text(""), number(0)}
	equal(t, "a start", decodeFields(t, d, record.KindStart, zeros...),
		[]attribute.KeyValue{attribute.Bool("b", false), attribute.Int("u", 0), attribute.String("s", "")})
	equal(t, "an end", decodeFields(t, d, record.KindEnd, zeros...), nil)

	schema := &marker.Schema{Fields: []marker.Field{{Key: "when", Format: marker.FormatTime}}}
	d = dictionary(t, record.DefineType(1, record.Type{Schema: schema, Storage: "i"}))
	equal(t, "a time", decodeFields(t, d, record.KindStart, number(0)), nil)
}

func TestAFinishTakesTheFieldsThatItsEndSets(t *testing.T) {
	d := dictionary(t, typeWith("ise"), record.DefineEntity(marker.Entity{ID: 5}))
	got := decodeFields(t, d, record.KindFinish,
		number(1), text("kept"), number(0),
		number(2), text(""), number(5))
	equal(t, "fields", got,
		[]attribute.KeyValue{attribute.Int("i", 2), attribute.String("s", "kept"), attribute.Int("e.id", 5)})
}

func TestAMarkerThatLacksADefinitionIsIncomplete(t *testing.T) {
	d := dictionary(t, typeWith("e"))
	untyped := decode(t, d, encode(record.MarkerHead{Kind: record.KindInstant, Type: 8}, nil, number(1)))
	equal(t, "without its type: name", untyped.Name, "marker type 8")
	equal(t, "without its type", untyped.Fields, []attribute.KeyValue{incomplete})

	equal(t, "without its entity", decodeFields(t, d, record.KindInstant, number(5)),
		[]attribute.KeyValue{attribute.Int("e.id", 5), incomplete})

	var texts record.Texts
	texts.Set(record.TextStack, string(fromHex("09000000")))
	unnamed := decode(t, d, encode(record.MarkerHead{Kind: record.KindInstant, Type: 1}, &texts, number(0)))
	equal(t, "without its frame: stack", unnamed.Stack, "unknown function")
	equal(t, "without its frame", unnamed.Fields, []attribute.KeyValue{incomplete})
}

func TestAStackIsCutAt64Frames(t *testing.T) {
	d := dictionary(t, typeWith(""), record.DefineSymbol(0, marker.Frame{Function: "f"}))
	var texts record.Texts
	texts.Set(record.TextStack, string(make([]byte, 4*1000)))
	got := decode(t, d, encode(record.MarkerHead{Kind: record.KindInstant, Type: 1}, &texts))
	equal(t, "frames", strings.Count(got.Stack, "f"), 64)
}

func TestAMarkerThatEndsEarlyIsAnError(t *testing.T) {
	d := dictionary(t, typeWith("si"))
	head := record.MarkerHead{Kind: record.KindInstant, Type: 1}
	var texts record.Texts
	texts.SetCategory("Network", "DNS")
	whole := encode(head, &texts, text("value"), number(1))
	for n := head.Size(nil); n <= len(whole); n++ {
		if err := d.Decode(whole[:n], 0, new(marker.Marker)); (err == nil) != (n == len(whole)) {
			t.Errorf("%d of %d bytes: got %v", n, len(whole), err)
		}
	}
	if err := d.Decode(encode(head, nil, fromHex("ffffffff"), number(1)), 0, new(marker.Marker)); err == nil {
		t.Error("a text of 4 GiB is decoded from a short record")
	}
}

func TestADecodedMarkerKeepsNothingOfTheLastOneOrOfItsRecord(t *testing.T) {
	d := dictionary(t, typeWith("sx"))
	m := encode(record.MarkerHead{Kind: record.KindInstant, Type: 1}, nil, text("a"), text("b"))
	out := marker.Marker{Window: "old", Fields: []attribute.KeyValue{attribute.Int("old", 1)}}
	if err := d.Decode(m, 0, &out); err != nil {
		t.Fatal(err)
	}
	copy(m, bytes.Repeat([]byte{'!'}, len(m)))
	equal(t, "window", out.Window, "")
	equal(t, "fields", out.Fields,
		[]attribute.KeyValue{attribute.String("s", "a"), attribute.ByteSlice("x", []byte("b"))})
}
