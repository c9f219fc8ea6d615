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
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// scalar transcodes a value that is no message. Only a bad id makes it report
// false: without its ids, a span or a link would mislead.
func (t transcoder) scalar(f *wire.Member) bool {
	switch f.Kind {
	case wire.KindString:
		t.buf = wire.AppendBytes(t.buf, f.Tag, t.d.Text())
	case wire.KindTraceID:
		return t.id(f, "trace id", 16)
	case wire.KindSpanID:
		return t.id(f, "span id", 8)
	case wire.KindTime, wire.KindFlags:
		t.number(f, t.uint())
	case wire.KindCount:
		t.number(f, min(t.d.Uint(), math.MaxUint32))
	case wire.KindEnum:
		t.enum(f)
	default:
		if f.Kind == wire.KindInt && t.d.Kind() == '{' {
			t.longValue(f)
			break
		}
		// An attribute's value that is not of its type survives as a string.
		if text := t.d.Text(); !t.attribute(f, text) {
			t.buf = wire.AppendBytes(t.buf, wire.ValueString, text)
		}
	}
	return true
}

func (t transcoder) attribute(f *wire.Member, text []byte) bool {
	switch f.Kind {
	case wire.KindInt:
		if n, ok := jsonstream.ParseInt(text); ok {
			t.number(f, uint64(n))
			return true
		}
	case wire.KindDouble:
		if x, err := strconv.ParseFloat(string(text), 64); err == nil {
			t.number(f, math.Float64bits(x))
			return true
		}
	case wire.KindBool:
		if b, err := strconv.ParseBool(string(text)); err == nil {
			t.number(f, protowire.EncodeBool(b))
			return true
		}
	default:
		if b, err := decodeBase64(text); err == nil {
			t.buf = wire.AppendBytes(t.buf, f.Tag, b)
			return true
		}
	}
	return false
}

func (t transcoder) number(f *wire.Member, n uint64) { t.buf = wire.AppendUint(t.buf, f.Tag, n) }

func (t transcoder) enum(f *wire.Member) {
	text := t.d.Text()
	if len(text) == 0 {
		return
	}
	n, ok := jsonstream.ParseInt(text)
	if !ok {
		n = int64(slices.Index(f.Values, strings.TrimPrefix(strings.ToUpper(string(text)), f.Prefix)))
		ok = n >= 0
	}
	if !ok || n != int64(int32(n)) {
		t.d.Damagef("%s %.40q is unknown", f.Name, text)
		return
	}
	t.number(f, uint64(n))
}

// id transcodes an id of size bytes. Hex and base64 differ in length.
func (t transcoder) id(f *wire.Member, what string, size int) bool {
	text := t.d.Text()
	if len(text) == 0 {
		return true
	}
	var room [16]byte
	id := room[:size]
	const shortTraceID = 16 // Digits, from systems with 64-bit trace ids.
	if len(text) == 2*size || len(text) == shortTraceID {
		if _, err := hex.Decode(id[size-len(text)/2:], text); err == nil {
			t.buf = wire.AppendBytes(t.buf, f.Tag, id)
			return true
		}
	} else if b, err := decodeBase64(text); err == nil && len(b) == size {
		t.buf = wire.AppendBytes(t.buf, f.Tag, b)
		return true
	} else if err == nil && len(b) == 2*size {
		// A program took the hex digits for the id's bytes.
		if _, err := hex.Decode(id, b); err == nil {
			t.buf = wire.AppendBytes(t.buf, f.Tag, id)
			return true
		}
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
