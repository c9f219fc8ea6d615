package wire

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"pgregory.net/rapid"
)

func drawSimple(t *rapid.T) attribute.KeyValue {
	text := rapid.OneOf(rapid.StringN(0, 3, -1), rapid.StringOfN(rapid.Just('x'), 115, 135, -1))
	key := text.Draw(t, "key")
	if rapid.Bool().Draw(t, "isText") {
		return attribute.String(key, text.Draw(t, "text"))
	}
	return attribute.Int64(key, rapid.Int64().Draw(t, "number"))
}

func TestASimpleAttributeIsReadAsAnyOtherEvenIfDamaged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := drawSimple(t)
		field := AppendAttribute(nil, SpanAttribute, &given, NoLimits)
		var got attribute.KeyValue
		if size := new(decoder).simpleAttribute(&got, field); size != len(field) || got != given {
			t.Fatalf("read %v in %d bytes of %x", got, size, field)
		}

		for at := range field {
			if size := new(decoder).simpleAttribute(new(attribute.KeyValue), field[:at]); size != 0 {
				t.Fatalf("read %d bytes of %x", size, field[:at])
			}
			damaged := slices.Concat(field, field)
			damaged[at] += rapid.ByteRange(1, 255).Draw(t, "damage")
			var got attribute.KeyValue
			size := new(decoder).simpleAttribute(&got, damaged)
			var general decoder
			_, start, end := Next(damaged)
			want := general.attribute(damaged[start:end], MaxDepth)
			if size > 0 && (size != end || got != want || general.malformed) {
				t.Fatalf("read %v in %d bytes of %x", got, size, damaged)
			}
		}
	})
}

func TestMatchSimpleStopsAtTheFirstEdit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		attrs := rapid.SliceOfN(rapid.Custom(drawSimple), 1, 5).Draw(t, "attrs")
		fields := AppendAttributes(nil, SpanAttribute, attrs, NoLimits)
		want, other := rapid.IntRange(0, len(attrs)-1).Draw(t, "edited"), drawSimple(t)
		edited := rapid.SampledFrom([]attribute.KeyValue{
			attrs[want], {Key: other.Key, Value: attrs[want].Value}, {Key: attrs[want].Key, Value: other.Value},
			attrs[want].Key.Bool(false),
		}).Draw(t, "edit")
		if edited == attrs[want] {
			want = len(attrs)
		} else {
			attrs[want] = edited
		}
		matched, size := MatchSimple(fields, attrs)
		if matched != want || size != len(AppendAttributes(nil, SpanAttribute, attrs[:want], NoLimits)) {
			t.Fatalf("%d attributes of %d bytes match, want %d", matched, size, want)
		}
	})
}
