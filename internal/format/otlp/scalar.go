package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spanmark/spanmark/internal/format/jsonstream"
)

// scalar transcodes a value that is no message. Only a bad id makes it report
// false: without its ids, a span or a link would mislead.
func (t transcoder) scalar(f *field) bool {
	switch f.kind {
	case kindString:
		t.buf = appendField(t.buf, f.number, t.d.Text())
	case kindTraceID:
		return t.id(f, "trace id", 16)
	case kindSpanID:
		return t.id(f, "span id", 8)
	case kindTime:
		t.fixed64(f, t.d.Uint())
	case kindFlags:
		t.buf = protowire.AppendFixed32(protowire.AppendTag(t.buf, f.number, protowire.Fixed32Type), uint32(t.d.Uint()))
	case kindCount:
		t.varint(f, min(t.d.Uint(), math.MaxUint32))
	case kindEnum:
		t.enum(f)
	default:
		// An attribute's value that is not of its type survives as a string.
		if text := t.d.Text(); !t.attribute(f, text) {
			t.buf = appendField(t.buf, numStringValue, text)
		}
	}
	return true
}

func (t transcoder) attribute(f *field, text []byte) bool {
	switch f.kind {
	case kindInt:
		if n, ok := jsonstream.ParseInt(text); ok {
			t.varint(f, uint64(n))
			return true
		}
	case kindDouble:
		if x, err := strconv.ParseFloat(string(text), 64); err == nil {
			t.fixed64(f, math.Float64bits(x))
			return true
		}
	case kindBool:
		if b, err := strconv.ParseBool(string(text)); err == nil {
			t.varint(f, protowire.EncodeBool(b))
			return true
		}
	default:
		if b, err := decodeBase64(text); err == nil {
			t.buf = appendField(t.buf, f.number, b)
			return true
		}
	}
	return false
}

func (t transcoder) varint(f *field, n uint64) {
	t.buf = protowire.AppendVarint(protowire.AppendTag(t.buf, f.number, protowire.VarintType), n)
}

func (t transcoder) fixed64(f *field, n uint64) {
	t.buf = protowire.AppendFixed64(protowire.AppendTag(t.buf, f.number, protowire.Fixed64Type), n)
}

func (t transcoder) enum(f *field) {
	text := t.d.Text()
	if len(text) == 0 {
		return
	}
	n, ok := jsonstream.ParseInt(text)
	if !ok {
		n = int64(slices.Index(f.names, strings.TrimPrefix(strings.ToUpper(string(text)), f.prefix)))
		ok = n >= 0
	}
	if !ok || n != int64(int32(n)) {
		t.d.Damagef("%s %.40q is unknown", f.name, text)
		return
	}
	t.varint(f, uint64(n))
}

// id transcodes an id of size bytes. Hex and base64 differ in length.
func (t transcoder) id(f *field, what string, size int) bool {
	text := t.d.Text()
	if len(text) == 0 {
		return true
	}
	var room [16]byte
	id := room[:size]
	const shortTraceID = 16 // Digits, from systems with 64-bit trace ids.
	if len(text) == 2*size || len(text) == shortTraceID {
		if _, err := hex.Decode(id[size-len(text)/2:], text); err == nil {
			t.buf = appendField(t.buf, f.number, id)
			return true
		}
	} else if b, err := decodeBase64(text); err == nil && len(b) == size {
		t.buf = appendField(t.buf, f.number, b)
		return true
	}
	if len(bytes.Trim(text, "0123456789abcdefABCDEF")) == 0 {
		t.d.Damagef("%s %.40q has %d hex digits, want %d", what, text, len(text), 2*size)
	} else {
		t.d.Damagef("%s %.40q is neither %d hex digits nor %d bytes in base64", what, text, 2*size, size)
	}
	return false
}

// decodeBase64 takes either alphabet, padded or not, as protobuf's JSON does.
func decodeBase64(text []byte) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if bytes.ContainsAny(text, "-_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.AppendDecode(nil, bytes.TrimRight(text, "="))
}
