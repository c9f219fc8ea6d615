package wire_test

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// drawText has every length near those at which the encoding or the copying changes, and
// sometimes one byte that is not ASCII.
func drawText(t *rapid.T) string {
	lengths := rapid.OneOf(rapid.IntRange(0, 40), rapid.IntRange(90, 135), rapid.IntRange(15990, 16400))
	length := lengths.Draw(t, "length")
	text := make([]byte, length)
	seed := rapid.IntRange(0, 3).Draw(t, "seed")
	for i := range text {
		text[i] = byte((seed + 7*i) % 128)
	}
	if length > 0 && rapid.IntRange(0, 9).Draw(t, "spoil") == 5 {
		text[rapid.IntRange(0, length-1).Draw(t, "at")] |= 0x80
	}
	return string(text)
}

func drawUsual(t *rapid.T) attribute.KeyValue {
	key := drawText(t)
	switch rapid.IntRange(0, 9).Draw(t, "kind") {
	case 4:
		return attribute.Bool(key, true)
	case 5, 6, 7:
		return attribute.Int64(key, rapid.Int64().Draw(t, "number"))
	}
	return attribute.String(key, drawText(t))
}

func TestUsualAttributesAreWrittenAsAnyOtherAndWithinTheirRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		attrs := rapid.SliceOfN(rapid.Custom(drawUsual), 0, 8).Draw(t, "attrs")
		maxLength := rapid.SampledFrom([]int{-1, -1, 0, 10}).Draw(t, "maxLength")
		room := rapid.OneOf(rapid.Just(50_000), rapid.IntRange(1, 300)).Draw(t, "room")
		const guard = 0xee
		memory := bytes.Repeat([]byte{guard}, room+64)
		got, want := memory[:1:room], []byte{guard}
		var gotKeys, wantKeys wire.KeyFilter
		for len(attrs) > 0 {
			size, taken := wire.AppendUsualAttributes(got, attrs, &gotKeys, maxLength, math.MaxInt)
			got = got[:size]
			for i := range attrs[:taken] {
				want = wire.AppendAttribute(want, wire.SpanAttribute, &attrs[i], wire.ValueLimits{Length: maxLength})
				if !wantKeys.Add(string(attrs[i].Key)) || attrs[i].Key == "" {
					t.Fatalf("took the key %q, which is empty or may be a repeat", attrs[i].Key)
				}
			}
			attrs = attrs[min(taken+1, len(attrs)):]
		}
		if !bytes.Equal(got, want) || gotKeys != wantKeys {
			t.Fatalf("got  %q with %x\nwant %q with %x", got, gotKeys, want, wantKeys)
		}
		if bytes.Count(memory[room:], []byte{guard}) != 64 {
			t.Fatalf("wrote past its room: %x", memory[room:])
		}
	})
}

func TestKeyFilterKnowsEveryRepeatAndTakesFewNewKeysForOne(t *testing.T) {
	mistaken := 0
	for span := range 100 {
		var filter wire.KeyFilter
		for i := range 15 {
			key := fmt.Sprint("app.", strings.Repeat("x", i%5), span, ".", i)
			if !filter.Add(key) {
				mistaken++
			}
			if filter.Add(key) {
				t.Fatalf("%s is new the second time", key)
			}
		}
	}
	if mistaken > 30 {
		t.Errorf("took %d of 1,500 new keys for repeats", mistaken)
	}
}

// BenchmarkUsualAttributes compares the loop in assembly with the way of any other attribute.
func BenchmarkUsualAttributes(b *testing.B) {
	attrs := []attribute.KeyValue{
		attribute.String("db.system.name", "postgresql"), attribute.String("db.query.text", strings.Repeat("x", 124)),
		attribute.String("server.address", "db.internal"), attribute.Int("server.port", 5432),
	}
	buf := make([]byte, 0, 1024)
	b.Run("together", func(b *testing.B) {
		for b.Loop() {
			var keys wire.KeyFilter
			if _, taken := wire.AppendUsualAttributes(buf, attrs, &keys, -1, cap(buf)); taken < len(attrs) {
				b.Skip("this build has no such loop")
			}
		}
	})
	b.Run("each by itself", func(b *testing.B) {
		for b.Loop() {
			var keys wire.KeyFilter
			out := buf
			for i := range attrs {
				out, _ = wire.AppendShortAttribute(out, wire.SpanAttribute, &attrs[i], -1)
				keys.Add(string(attrs[i].Key))
			}
		}
	})
}
