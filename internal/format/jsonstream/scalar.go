package jsonstream

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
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
		d.Skip()
		if d.err == nil {
			d.Damagef("found an object or an array where a string or a number belongs")
		}
	default:
		return d.scalar()
	}
	return nil
}

// scalar reads a value that is neither an object nor an array, and unquotes it.
func (d *Decoder) scalar() []byte {
	raw := d.Raw()
	if d.err != nil || raw[0] != '"' {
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

// HexID reads into id, which is zero, a hexadecimal id that may lack its
// leading zeros, or follow "0x". It warns of anything else, calling it what.
func (d *Decoder) HexID(id []byte, what string) bool {
	text := d.Text()
	if digits := bytes.TrimPrefix(text, []byte("0x")); len(digits) <= 2*len(id) {
		digits = append(bytes.Repeat([]byte("0"), 2*len(id)-len(digits)), digits...)
		if _, err := hex.Decode(id, digits); err == nil {
			return true
		}
	}
	clear(id)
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
