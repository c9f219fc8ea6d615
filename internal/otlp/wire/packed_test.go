package wire_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// pack returns the column of an attribute, its packed value, and whether AppendPacked should take it.
func pack(kv attribute.KeyValue) (c wire.Column, packed []byte, isTaken bool) {
	switch key, text := string(kv.Key), kv.Value.AsString(); kv.Value.Type() {
	case attribute.INT64:
		packed = binary.LittleEndian.AppendUint64(nil, uint64(kv.Value.AsInt64()))
		return wire.NewColumn(key, wire.ValueInt), packed, true
	case attribute.STRING:
		packed = append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)
		return wire.NewColumn(key, wire.ValueString), packed, len(key)+len(text) < 122 && wire.IsASCII(text)
	default:
		return wire.NewColumn(key, 0), make([]byte, 8), false
	}
}

func TestPackedValuesAreWrittenAsAnyOther(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var columns []wire.Column
		var packed []byte
		want, wantTaken, wantRead := []byte("before"), 0, 0
		for i, kv := range rapid.SliceOfN(rapid.Custom(drawUsual), 0, 6).Draw(t, "attrs") {
			kv.Key = attribute.Key(strings.Repeat("k", rapid.IntRange(0, 100).Draw(t, "key")))
			column, value, isTaken := pack(kv)
			columns, packed = append(columns, column), append(packed, value...)
			if isTaken && wantTaken == i {
				want = wire.AppendAttribute(want, wire.EventAttribute, &kv, wire.NoLimits)
				wantTaken, wantRead = i+1, len(packed)
			}
		}
		// What follows a text is no part of it.
		packed = append(packed, bytes.Repeat([]byte{0xff}, wire.PackedSlack)...)[:len(packed)]

		got, taken, read := wire.AppendPacked(slices.Grow([]byte("before"), 2000), wire.EventAttribute, columns, packed)
		if !bytes.Equal(got, want) || taken != wantTaken || read != wantRead {
			t.Fatalf("got  %q, of %d in %d bytes\nwant %q, of %d in %d", got, taken, read, want, wantTaken, wantRead)
		}
	})
}

func TestPackedValuesAreLeftWithoutSlack(t *testing.T) {
	column, value, _ := pack(attribute.Int("n", 1))
	roomy := func(b []byte) []byte { return slices.Grow(b, wire.PackedSlack) }
	for _, c := range [][2][]byte{{nil, roomy(value)}, {roomy(nil), slices.Clip(value)}} {
		got, taken, _ := wire.AppendPacked(c[0], wire.SpanAttribute, []wire.Column{column}, c[1])
		if len(got)+taken > 0 {
			t.Errorf("wrote %q", got)
		}
	}
}
