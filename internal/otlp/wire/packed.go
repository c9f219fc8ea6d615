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

// NewColumn is for a key that [IsShortKey]. value is as in [Column].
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
	written := len(b)
	for ; taken < len(columns) && cap(b)-written >= PackedSlack && cap(packed)-read >= PackedSlack; taken++ {
		c := &columns[taken]
		field := (*[PackedSlack]byte)(b[written : written+PackedSlack])
		from := (*[PackedSlack]byte)(packed[read : read+PackedSlack])
		*(*[block]byte)(field[:]) = [block]byte(c.head[:])
		*(*[block]byte)(field[block:]) = [block]byte(c.head[block:])
		for at := uint8(2 * block); at < c.size; at += block {
			*(*[block]byte)(field[at:]) = [block]byte(c.head[at:])
		}

		end := c.size + 1
		switch c.value {
		case ValueInt:
			n := binary.LittleEndian.Uint64(from[:])
			for ; n >= 0x80; n >>= 7 {
				field[end] = byte(n) | 0x80
				end++
			}
			field[end] = byte(n)
			end++
			read += 8
		case ValueString:
			length := binary.LittleEndian.Uint32(from[:])
			if length >= uint32(0x80-c.size) || !copyASCII(field, end+1, from, uint8(length)) {
				return b[:written], taken, read
			}
			field[end] = byte(length)
			end += 1 + byte(length)
			read += 4 + int(length)
		default:
			return b[:written], taken, read
		}
		field[0], field[1] = byte(tag), end-2
		field[c.size-1], field[c.size] = end-c.size, byte(c.value)
		written += int(end)
	}
	return b[:written], taken, read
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
