package wire

import (
	"fmt"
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

func readSimple(b []byte) (kv attribute.KeyValue, size int) {
	attrs := make([]attribute.KeyValue, 1)
	_, size = new(decoder).simpleAttributes(attrs, b)
	return attrs[0], size
}

func TestASimpleAttributeIsReadAsAnyOtherEvenIfDamaged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		given := drawSimple(t)
		field := AppendAttribute(nil, SpanAttribute, &given, NoLimits)
		if got, size := readSimple(field); size != len(field) || got != given {
			t.Fatalf("read %v in %d bytes of %x", got, size, field)
		}

		for at := range field {
			if _, size := readSimple(field[:at]); size != 0 {
				t.Fatalf("read %d bytes of %x", size, field[:at])
			}
			damaged := slices.Concat(field, field)
			damaged[at] += rapid.ByteRange(1, 255).Draw(t, "damage")
			got, size := readSimple(damaged)
			var general decoder
			_, start, end := Next(damaged)
			want := general.attribute(damaged[start:end], MaxDepth)
			if size > 0 && (size != end || got != want || general.malformed) {
				t.Fatalf("read %v in %d bytes of %x", got, size, damaged)
			}
		}
	})
}

func TestARecordersHeadIsReadAsAnyOtherFieldsEvenIfDamaged(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := AppendBytes(nil, SpanTraceID, "0123456789abcdef")
		message = AppendBytes(message, SpanID, "01234567")
		message = AppendUint(message, SpanStart, rapid.Uint64Min(1).Draw(t, "start"))
		message = AppendUint(message, SpanEnd, rapid.Uint64Min(1).Draw(t, "end"))
		message = AppendUint(message, SpanFlags, uint64(rapid.Uint32Min(1).Draw(t, "flags")))
		message = AppendUint(message, SpanKind, rapid.Uint64Range(1, 7).Draw(t, "kind"))
		if rest := new(Span).cutHead(message); len(rest) > 0 {
			t.Fatalf("%x is not taken for a head", message)
		}
		message = AppendText(message, SpanName, "name")
		message[rapid.IntRange(0, len(message)-1).Draw(t, "at")] += rapid.Byte().Draw(t, "damage")

		got, err := DecodeSpan(message)
		// A field before the head leaves all to the general decoder.
		want, wantErr := DecodeSpan(append([]byte{byte(SpanName), 0}, message...))
		describe := func(s *Span) string { return fmt.Sprint(s.Context(), s.Start(), s.End(), s.Kind(), s.Name) }
		if (err == nil) != (wantErr == nil) || describe(&got) != describe(&want) {
			t.Fatalf("%x is %+v (%v), want %+v (%v)", message, got, err, want, wantErr)
		}
	})
}
