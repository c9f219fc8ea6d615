package jsonstream

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

// Text returns a string without its quotes, or a number or a boolean as it is
// written. Null is empty. The bytes are valid until the next read.
func (d *Decoder) Text() []byte {
	switch d.Kind() {
	case 0:
	case 'n':
		d.token()
	case '{', '[':
		if d.Skip(); d.err == nil {
			d.Damagef("found an object or an array where a string or a number belongs")
		}
	default:
		return d.scalar()
	}
	return nil
}

func (d *Decoder) scalar() []byte {
	var raw jsontext.Value
	if raw, d.err = d.dec.ReadValue(); d.err != nil || raw[0] != '"' {
		return raw
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	// The syntax is checked, so the only error is invalid UTF-8, which is replaced.
	d.scratch, _ = jsontext.AppendUnquote(d.scratch[:0], raw)
	return d.scratch
}

// Str is [Decoder.Text] as a string.
func (d *Decoder) Str() string { return string(d.Text()) }

// Uint reads a whole number, quoted or not.
func (d *Decoder) Uint() uint64 {
	text := d.Text()
	if len(text) == 0 {
		return 0
	}
	if n, err := strconv.ParseUint(string(text), 10, 64); err == nil {
		return n
	}
	if n, ok := Whole(text, 1); ok && n.IsUint64() {
		return n.Uint64()
	}
	d.Damagef("%.40q is not a whole number from 0 to 2^64-1", text)
	return 0
}

// ParseInt parses a whole number in any notation of JSON.
func ParseInt(text []byte) (int64, bool) {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		return n, true
	}
	if n, ok := Whole(text, 1); ok && n.IsInt64() {
		return n.Int64(), true
	}
	return 0, false
}

// Whole returns a number times scale, exactly, if that is a whole number.
func Whole(text []byte, scale int64) (*big.Int, bool) {
	// A float bounds the exponent before any digits are computed.
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil || len(text) > 64 {
		return nil, false
	}
	if f == 0 {
		return new(big.Int), true
	}
	r, ok := new(big.Rat).SetString(string(text))
	if !ok || !r.Mul(r, big.NewRat(scale, 1)).IsInt() {
		return nil, false
	}
	return r.Num(), true
}

// HexID reads into id, which is zero, a hexadecimal id that may lack its
// leading zeros. It warns of anything else, calling it what.
func (d *Decoder) HexID(id []byte, what string) bool {
	text := d.Text()
	if len(text) <= 2*len(id) {
		digits := append(bytes.Repeat([]byte("0"), 2*len(id)-len(text)), text...)
		if _, err := hex.Decode(id, digits); err == nil {
			return true
		}
	}
	d.Damagef("%s %.40q is not a number of up to %d hex digits", what, text, 2*len(id))
	return false
}

// SetTyped stores text as the type that Jaeger or the Go SDK names. What is
// not of its type survives as a string.
func SetTyped(v pcommon.Value, typ, text string) {
	switch typ {
	case "bool", "BOOL":
		if b, err := strconv.ParseBool(text); err == nil {
			v.SetBool(b)
			return
		}
	case "int64", "INT64":
		if n, ok := ParseInt([]byte(text)); ok {
			v.SetInt(n)
			return
		}
	case "float64", "FLOAT64":
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			v.SetDouble(x)
			return
		}
	case "binary", "BYTESLICE":
		if b, err := base64.StdEncoding.DecodeString(text); err == nil {
			v.SetEmptyBytes().FromRaw(b)
			return
		}
	}
	v.SetStr(text)
}
