package wire

import (
	"encoding/binary"
	"slices"
)

// A Key is the start of a KeyValue with a short key, encoded once for many attributes.
type Key struct {
	// head is size bytes, up to the tag of the value's one field, and then zeros.
	head [7 * block]byte
	size int
}

// block is how many bytes the compiler copies without a call.
const block = 16

// NewKey is for a key that [IsShortKey].
func NewKey(key string) (k Key) {
	k.size = len(appendShortPair(k.head[:0], 0, key, 0))
	return k
}

// AppendInt is [AppendIntAttribute] with this key.
func (k *Key) AppendInt(b []byte, tag Tag, n int64) []byte {
	b, field := k.begin(b)
	value := field[k.size:]
	value[0] = byte(ValueInt)
	valueSize := 1 + binary.PutUvarint(value[1:], uint64(n))
	return b[:len(b)+k.finish(field, tag, valueSize)]
}

// AppendText is [AppendTextAttribute] with this key.
func (k *Key) AppendText(b []byte, tag Tag, text []byte) []byte {
	if k.size+len(text) >= 0x80 {
		return AppendTextAttribute(b, tag, string(k.head[4:k.size-2]), text)
	}
	b, field := k.begin(b)
	value := field[k.size:]
	value[0], value[1] = byte(ValueString), byte(len(text))
	size := k.finish(field, tag, 2+len(text))
	copy(value[2:], text)
	return b[:len(b)+size]
}

// A shortField has room for a field whose length takes one byte.
type shortField = [2 + 0x80]byte

// begin copies the head into the room behind b, and returns that room.
func (k *Key) begin(b []byte) ([]byte, *shortField) {
	b = slices.Grow(b, len(shortField{}))
	field := (*shortField)(b[len(b):cap(b)])
	for at := 0; at < k.size; at += block {
		*(*[block]byte)(field[at:]) = [block]byte(k.head[at:])
	}
	return b, field
}

// finish fills in the tag and the lengths of an attribute, and returns its size.
func (k *Key) finish(field *shortField, tag Tag, valueSize int) int {
	field[0], field[1], field[k.size-1] = byte(tag), byte(k.size-2+valueSize), byte(valueSize)
	return k.size + valueSize
}
