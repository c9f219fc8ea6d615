package mapper

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A held marker's fields are packed into one string, which takes a fraction of their
// memory and which the garbage collector need not scan. Each field is a key and a value.
//
// A key is one byte: its number in the shape's list, counted from one. If the list has
// no room, the byte is zero, and the key's length and text follow. A value is its
// length and an OTLP AnyValue, so that writing it is a copy.

// The bounds of a shape's list of keys.
const maxKeys, maxKeyLength = 32, 100

// A keySet has the bit 1<<n for the key with the number n.
type keySet uint64

// pack stores fields in c, whose shape is set, and adds to the size of c.
func (e *engine) pack(c *content, all []attribute.KeyValue) {
	b := e.packed[:0]
	number := 0
	for i := range all {
		key := all[i].Key
		number = e.shapes.keyNumber(c.shape, key, number)
		b = append(b, byte(number))
		if number == 0 {
			text := fields.ValidText(string(key))
			b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
		} else {
			c.size += len(key)
		}
		v := &all[i].Value
		if !fields.IsPlain(v) {
			portable := fields.Portable(*v)
			v = &portable
		}
		b = wire.AppendSizedValue(b, v)
	}
	e.packed = b
	c.packed = string(b)
	c.size += len(b) + 7*len(all) // OTLP puts tags and lengths around each key and value.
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
	number := len(s.keys)
	if fields.IsDescribing(key) {
		s.describingKeys |= 1 << number
	}
	return number
}

// nextField cuts the first field off packed ones. The key's number may be zero.
func (s *shape) nextField(packed string) (number int, key attribute.Key, value, rest string) {
	number, rest = int(packed[0]), packed[1:]
	if number > 0 {
		key = s.keys[number-1]
	} else {
		var text string
		text, rest = cutSized(rest)
		key = attribute.Key(text)
	}
	value, rest = cutSized(rest)
	return number, key, value, rest
}

// cutSized cuts a length and that many bytes off s.
func cutSized(s string) (content, rest string) {
	length, start := uint64(s[0]), 1
	if length >= 0x80 {
		length, start = binary.Uvarint([]byte(s[:min(len(s), binary.MaxVarintLen64)]))
	}
	end := start + int(length)
	return s[start:end], s[end:]
}

// appendFields is the inverse of pack. Texts share the memory of the content.
func (c *content) appendFields(dst []attribute.KeyValue) []attribute.KeyValue {
	for packed := c.packed; packed != ""; {
		_, key, value, rest := c.shape.nextField(packed)
		dst = append(dst, attribute.KeyValue{Key: key, Value: wire.ValueOf(value)})
		packed = rest
	}
	return dst
}

// appendEncodedFields appends the fields as OTLP attributes with a tag. A key that comes
// twice, as in a pair, stays where it came first, with the value that came last. It gives
// up, and reports false, if a key has no number or is one that describes the marker.
func (c *content) appendEncodedFields(b []byte, tag wire.Tag) ([]byte, bool) {
	// Most markers have their keys in the order of the shape's list, and so none twice.
	grown, last := b, 0
	for packed := c.packed; packed != ""; {
		number, key, value, rest := c.shape.nextField(packed)
		if number <= last || c.shape.describingKeys&(1<<number) != 0 {
			return c.appendMergedFields(b, tag)
		}
		grown = wire.AppendPair(grown, tag, string(key), value)
		last, packed = number, rest
	}
	return grown, true
}

// appendMergedFields is [content.appendEncodedFields] for keys in any order.
func (c *content) appendMergedFields(b []byte, tag wire.Tag) ([]byte, bool) {
	const unnumbered = keySet(1)
	var values [1 + maxKeys]string
	var seen keySet
	inOrder := make([]uint8, 0, 1+maxKeys)
	for packed := c.packed; packed != ""; {
		number, _, value, rest := c.shape.nextField(packed)
		if seen&(1<<number) == 0 {
			seen |= 1 << number
			inOrder = append(inOrder, uint8(number))
		}
		values[number], packed = value, rest
	}
	if seen&(c.shape.describingKeys|unnumbered) != 0 {
		return b, false
	}
	for _, number := range inOrder {
		b = wire.AppendPair(b, tag, string(c.shape.keys[number-1]), values[number])
	}
	return b, true
}
