package wire

import "encoding/binary"

// Packed values are those of a marker's record: an integer is 8 bytes, and a text is a
// length of 4 bytes and then its own. Both are little-endian.

// A Column is the key of many attributes, encoded once, and the type of their packed values.
type Column struct {
	// head is a KeyValue up to the tag of its value's one field. It has size bytes, and then zeros.
	head [7 * block]byte
	size uint8
	// value is [ValueInt] or [ValueString], or zero for any other type.
	value Tag
}

// block is how many bytes the compiler copies without a call.
const block = 16

// NewColumn is for a key that [IsShortKey]. value is [ValueInt], [ValueString] or else zero.
func NewColumn(key string, value Tag) Column {
	c := Column{value: value}
	c.size = uint8(len(appendShortPair(c.head[:0], 0, key, 0)))
	return c
}

// PackedSlack is the capacity that [AppendPacked] wants past the end of both its slices. It
// copies whole words, and an array of this size needs no check of an index of one byte.
const PackedSlack = 0x100 + 2*block

// AppendPacked appends an attribute in the field tag for each column, for as long as they are
// integers or short ASCII texts, and there is slack. It returns how many it took, and their packed size.
func AppendPacked(b []byte, tag Tag, columns []Column, packed []byte) (grown []byte, taken, read int) {
	to, from := b[len(b):cap(b)], packed[:cap(packed)]
	for ; taken < len(columns) && len(to) >= PackedSlack && len(from) >= PackedSlack; taken++ {
		c := &columns[taken]
		field, packedValue := (*[PackedSlack]byte)(to), (*[PackedSlack]byte)(from)
		headSize, value, n := c.size, c.value, binary.LittleEndian.Uint64(packedValue[:])
		length := uint8(n)
		isShortText := value == ValueString && uint32(n) < uint32(0x80-headSize)
		if !isShortText && value != ValueInt {
			break
		}
		*(*[block]byte)(field[:]) = [block]byte(c.head[:])
		*(*[block]byte)(field[block:]) = [block]byte(c.head[block:])
		for at := uint8(2 * block); at < headSize; at += block {
			*(*[block]byte)(field[at:]) = [block]byte(c.head[at:])
		}

		last := headSize + 1
		if isShortText {
			if !copyASCII(field, last+1, packedValue, length) {
				break
			}
			field[last] = length
			last += length
			from = from[4+uint(length):]
		} else {
			for ; n >= 0x80; n >>= 7 {
				field[last] = byte(n) | 0x80
				last++
			}
			field[last] = byte(n)
			from = from[8:]
		}
		field[0], field[1] = byte(tag), last-1
		field[headSize-1], field[headSize] = last+1-headSize, byte(value)
		to = to[1+uint(last):]
	}
	return b[:cap(b)-len(to)], taken, cap(packed) - len(from)
}

// copyASCII copies a packed text to an offset, and up to seven bytes more. It reports whether the text is ASCII.
func copyASCII(to *[PackedSlack]byte, at uint8, from *[PackedSlack]byte, length uint8) bool {
	var seen, last uint64
	for i := uint8(0); i <= length; i += 8 {
		seen |= last
		last = binary.LittleEndian.Uint64(from[4+uint(i):])
		binary.LittleEndian.PutUint64(to[at+i:], last)
	}
	return (seen|last&(1<<(length%8*8)-1))&highBits == 0
}
