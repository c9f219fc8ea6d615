// Package wire writes and reads OTLP's protobuf encoding of spans without
// building messages, and hands the bytes to the official clients.
//
// What it writes for an attribute, an event or a link is what the SDK's OTLP
// exporter writes for it.
package wire

import (
	"encoding/binary"
	"iter"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Tag is a field's number and wire type, as they are encoded.
type Tag uint8

const (
	varint  = Tag(protowire.VarintType)
	fixed64 = Tag(protowire.Fixed64Type)
	sized   = Tag(protowire.BytesType)
	fixed32 = Tag(protowire.Fixed32Type)
)

// The fields of a Span.
const (
	SpanTraceID           = 1<<3 | sized
	SpanID                = 2<<3 | sized
	SpanTraceState        = 3<<3 | sized
	SpanParent            = 4<<3 | sized
	SpanName              = 5<<3 | sized
	SpanKind              = 6<<3 | varint
	SpanStart             = 7<<3 | fixed64
	SpanEnd               = 8<<3 | fixed64
	SpanAttribute         = 9<<3 | sized
	SpanDroppedAttributes = 10<<3 | varint
	SpanEvent             = 11<<3 | sized
	SpanDroppedEvents     = 12<<3 | varint
	SpanLink              = 13<<3 | sized
	SpanDroppedLinks      = 14<<3 | varint
	SpanStatus            = 15<<3 | sized
	SpanFlags             = 16<<3 | fixed32 // the one tag that takes two bytes
)

// open begins a length-prefixed field of unknown size, and returns where its
// content starts.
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

// AppendBytes appends a length-prefixed field.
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

// IsASCII reports whether s is ASCII. It is quicker than utf8.ValidString for the short strings of a span.
func IsASCII(s string) bool {
	var seen uint64
	if len(s) < 8 {
		for i := range len(s) {
			seen |= uint64(s[i])
		}
		return seen < utf8.RuneSelf
	}
	for seen = word(s[len(s)-8:]); len(s) > 8; s = s[8:] {
		seen |= word(s)
	}
	return seen&0x8080808080808080 == 0
}

func word(s string) uint64 {
	_ = s[7]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 | uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}

// AppendCount appends a 32-bit count, unless it is zero.
func AppendCount(b []byte, tag Tag, n int) []byte {
	if n <= 0 {
		return b
	}
	return binary.AppendUvarint(append(b, byte(tag)), min(uint64(n), 1<<32-1))
}

// A Field is one field of an encoded message.
type Field struct {
	Tag Tag
	// Whole is the field with its tag.
	Whole []byte
	// Content is what a length-prefixed field holds.
	Content []byte
}

// Fields yields the fields of a message, up to the first that is malformed.
func Fields(message []byte) iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for len(message) > 0 {
			f, ok := firstField(message)
			if !ok || !yield(f) {
				return
			}
			message = message[len(f.Whole):]
		}
	}
}

func firstField(b []byte) (Field, bool) {
	if len(b) >= 2 && b[0]&0x87 == byte(sized) && b[1] < 0x80 && int(b[1])+2 <= len(b) {
		whole := b[:int(b[1])+2]
		return Field{Tag(b[0]), whole, whole[2:]}, true
	}
	number, kind, n := protowire.ConsumeTag(b)
	if n < 0 || number > 31 || kind == protowire.StartGroupType {
		return Field{}, false
	}
	size := protowire.ConsumeFieldValue(number, kind, b[n:])
	if size < 0 {
		return Field{}, false
	}
	f := Field{Tag: Tag(number)<<3 | Tag(kind), Whole: b[:n+size]}
	if kind == protowire.BytesType {
		f.Content, _ = protowire.ConsumeBytes(b[n:])
	}
	return f, true
}
