package mapper

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper/fields"
)

// A held marker's fields are packed into one string, which takes a fraction of
// their memory and which the garbage collector need not scan. Each field is a
// key, a type and a value. A key is its number in the shape's list, counted from
// one, or else zero and its text. Arrays and objects, which are rare, are in a
// list beside the string.

// The bounds of a shape's list of keys.
const maxKeys, maxKeyLength = 32, 100

// pack stores fields in c, whose shape is set, and adds to the size of c.
func (e *engine) pack(c *content, all []attribute.KeyValue) {
	b := e.packed[:0]
	keyNumber := 0
	for i := range all {
		key := all[i].Key
		keyNumber = e.shapes.keyNumber(c.shape, key, keyNumber)
		b = append(b, byte(keyNumber))
		if keyNumber == 0 {
			b = packText(b, string(key))
		} else {
			c.size += len(key)
		}
		b = c.packValue(b, &all[i].Value)
	}
	e.packed = b
	c.packed = string(b)
	c.size += len(b) + 8*len(all)
}

func (c *content) packValue(b []byte, v *attribute.Value) []byte {
	if v.Type() == attribute.FLOAT64 {
		finiteOrText := fields.Portable(*v)
		v = &finiteOrText
	}
	b = append(b, byte(v.Type()))
	switch v.Type() {
	case attribute.STRING:
		return packText(b, v.AsString())
	case attribute.INT64:
		return binary.AppendUvarint(b, uint64(v.AsInt64()))
	case attribute.FLOAT64:
		return binary.AppendUvarint(b, math.Float64bits(v.AsFloat64()))
	case attribute.BOOL:
		return append(b, boolByte(v.AsBool()))
	default:
		collection := fields.Portable(*v)
		c.collections = append(c.collections, collection)
		c.size += collectionSize(collection)
		return b
	}
}

// collectionSize estimates the memory that an array or object takes.
func collectionSize(v attribute.Value) int {
	const valueSize = 48
	size := valueSize
	fields.MapLeaves(v, func(leaf attribute.Value) attribute.Value {
		size += valueSize + len(leaf.String())
		return leaf
	})
	return size
}

// keyNumber returns the number of a key in the shape's list, to which it adds a
// new key. It returns zero if there is no room. previous is the number of the key
// before this one in the marker, which is most often the one before it in the list.
func (c *shapeCache) keyNumber(s *shape, key attribute.Key, previous int) int {
	if previous < len(s.keys) && s.keys[previous] == key {
		return previous + 1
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
	s = fields.ValidText(s)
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
	collections := c.collections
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
			kv.Value = collections[0]
			collections = collections[1:]
		}
		dst = append(dst, kv)
	}
	return dst
}

// A packedReader is the packed fields that are still to be read.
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
