package mapper

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
)

// A held marker's fields are packed into one string, which takes a fraction of
// their memory and which the garbage collector need not scan. Each field is a
// key, a type and a value. A key is its place in the shape's list, from one, or
// else zero and its text. Arrays, which are rare, are in a list beside the string.

// The bounds of a shape's list of keys.
const maxKeys, maxKeyLength = 32, 100

// pack stores fields in c, whose shape is set, and adds to its size.
func (e *engine) pack(c *content, fields []attribute.KeyValue) {
	b, last := e.packed[:0], 0
	for i := range fields {
		key, v := fields[i].Key, &fields[i].Value
		if last = e.keyNumber(c.shape, key, last); last > 0 {
			b = append(b, byte(last))
			c.size += len(key)
		} else {
			b = packText(append(b, 0), string(key))
		}
		if v.Type() == attribute.FLOAT64 {
			finite := portable(*v)
			v = &finite
		}
		switch b = append(b, byte(v.Type())); v.Type() {
		case attribute.STRING:
			b = packText(b, v.AsString())
		case attribute.INT64:
			b = binary.AppendUvarint(b, uint64(v.AsInt64()))
		case attribute.FLOAT64:
			b = binary.AppendUvarint(b, math.Float64bits(v.AsFloat64()))
		case attribute.BOOL:
			b = append(b, boolByte(v.AsBool()))
		default:
			c.values = append(c.values, portable(*v))
			c.size += valueSize(c.values[len(c.values)-1])
		}
	}
	e.packed, c.packed = b, string(b)
	c.size += len(b) + 8*len(fields)
}

// keyNumber returns a key's place in the shape's list, to which it adds a new
// one, or zero if there is no room. A key most often follows the last one.
func (c *catalog) keyNumber(s *shape, key attribute.Key, last int) int {
	if last < len(s.keys) && s.keys[last] == key {
		return last + 1
	}
	if i := slices.Index(s.keys, key); i >= 0 {
		return i + 1
	}
	if len(s.keys) == maxKeys || len(key) > maxKeyLength || !utf8.ValidString(string(key)) {
		return 0
	}
	// The key may be part of a larger string, such as a file.
	s.keys = append(s.keys, attribute.Key(strings.Clone(string(key))))
	c.size += len(key) + attributeSize
	return len(s.keys)
}

func packText(b []byte, s string) []byte {
	s = validText(s)
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func boolByte(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// appendFields is the inverse of pack. Texts share the memory of the content.
func (c *content) appendFields(dst []attribute.KeyValue) []attribute.KeyValue {
	values := c.values
	for r := packedReader(c.packed); r != ""; {
		var kv attribute.KeyValue
		if n := r.number(); n > 0 {
			kv.Key = c.shape.keys[n-1]
		} else {
			kv.Key = attribute.Key(r.text())
		}
		switch attribute.Type(r.number()) {
		case attribute.STRING:
			kv.Value = attribute.StringValue(r.text())
		case attribute.INT64:
			kv.Value = attribute.Int64Value(int64(r.number()))
		case attribute.FLOAT64:
			kv.Value = attribute.Float64Value(math.Float64frombits(r.number()))
		case attribute.BOOL:
			kv.Value = attribute.BoolValue(r.number() != 0)
		default:
			kv.Value, values = values[0], values[1:]
		}
		dst = append(dst, kv)
	}
	return dst
}

type packedReader string

func (r *packedReader) number() uint64 {
	if first := (*r)[0]; first < 0x80 {
		*r = (*r)[1:]
		return uint64(first)
	}
	n, size := binary.Uvarint([]byte((*r)[:min(len(*r), binary.MaxVarintLen64)]))
	*r = (*r)[size:]
	return n
}

func (r *packedReader) text() string {
	n := r.number()
	s := (*r)[:n]
	*r = (*r)[n:]
	return string(s)
}
