// Package wire writes and reads OTLP's protobuf encoding of spans without
// building messages. It is the only package that knows OTLP's field numbers: a
// [Tag] names one, and a [Message] lists those of a message, for a walk that
// treats all fields alike.
//
// What it writes for an attribute, an event or a link is what the SDK's OTLP
// exporter writes for it.
package wire

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// Open begins a length-prefixed field of unknown size, and returns where its
// content starts.
func Open(b []byte, tag Tag) ([]byte, int) {
	b = append(binary.AppendUvarint(b, uint64(tag)), 0)
	return b, len(b)
}

// Close ends the field that [Open] began. It may move the field's content.
func Close(b []byte, start int) []byte { return finish(b, start) }

// open is [Open] for a tag of one byte.
func open(b []byte, tag Tag) ([]byte, int) {
	return append(b, byte(tag), 0), len(b) + 2
}

// finish writes the length of the field that open began.
func finish(b []byte, start int) []byte {
	if n := len(b) - start; n < 0x80 {
		b[start-1] = byte(n)
		return b
	}
	return widen(b, start)
}

// widen moves a field's content up to make room for a length of several bytes.
func widen(b []byte, start int) []byte {
	n := len(b) - start
	extra := protowire.SizeVarint(uint64(n)) - 1
	b = append(b, make([]byte, extra)...)
	copy(b[start+extra:], b[start:start+n])
	binary.PutUvarint(b[start-1:], uint64(n))
	return b
}

// AppendUint appends a varint or a field of fixed size, as its tag says.
func AppendUint(b []byte, tag Tag, n uint64) []byte {
	b = binary.AppendUvarint(b, uint64(tag))
	switch tag.wireType() {
	case fixed64:
		return binary.LittleEndian.AppendUint64(b, n)
	case fixed32:
		return binary.LittleEndian.AppendUint32(b, uint32(n))
	default:
		return binary.AppendUvarint(b, n)
	}
}

// AppendBytes appends a length-prefixed field, whose tag takes one byte.
func AppendBytes[T string | []byte](b []byte, tag Tag, content T) []byte {
	if len(content) < 0x80 {
		b = append(b, byte(tag), byte(len(content)))
	} else {
		b = binary.AppendUvarint(append(b, byte(tag)), uint64(len(content)))
	}
	return append(b, content...)
}

// AppendText appends a string field. Protobuf refuses a whole request for one
// string that is not UTF-8, so such bytes become U+FFFD.
func AppendText(b []byte, tag Tag, s string) []byte {
	if !IsASCII(s) && !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return AppendBytes(b, tag, s)
}

// highBits are those of a word that no ASCII byte has.
const highBits = 0x8080808080808080

// IsASCII reports whether s is ASCII. It is quicker than utf8.ValidString for the short strings of a span.
func IsASCII[T string | []byte](s T) bool {
	var seen uint64
	if len(s) < 8 {
		for i := range len(s) {
			seen |= uint64(s[i])
		}
		return seen < utf8.RuneSelf
	}
	for ; len(s) > 32+8; s = s[32:] {
		seen |= word(s) | word(s[8:]) | word(s[16:]) | word(s[24:])
	}
	for seen |= word(s[len(s)-8:]); len(s) > 8; s = s[8:] {
		seen |= word(s)
	}
	return seen&highBits == 0
}

func word[T string | []byte](s T) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// AppendCount appends a 32-bit count, unless it is zero.
func AppendCount(b []byte, tag Tag, n int) []byte {
	if n <= 0 {
		return b
	}
	return binary.AppendUvarint(append(b, byte(tag)), min(uint64(n), 1<<32-1))
}
