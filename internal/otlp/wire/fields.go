package wire

import (
	"encoding/binary"
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Field is one field of an encoded message.
type Field struct {
	Tag Tag
	// Whole is the field with its tag.
	Whole []byte
	// Content is what a length-prefixed field holds.
	Content []byte
}

// Uint returns the bits of a varint or of a field of fixed size, and else zero.
func (f Field) Uint() uint64 {
	switch f.Tag.wireType() {
	case varint:
		_, tagBytes := binary.Uvarint(f.Whole)
		n, _ := binary.Uvarint(f.Whole[tagBytes:])
		return n
	case fixed64:
		return binary.LittleEndian.Uint64(f.Whole[len(f.Whole)-8:])
	case fixed32:
		return uint64(binary.LittleEndian.Uint32(f.Whole[len(f.Whole)-4:]))
	default:
		return 0
	}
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

// Salvage is [Fields] for a message that may be damaged: it also says whether
// each field is intact. Where the encoding breaks, it ends with one that is not.
// If that field was only cut short, it has its tag and what is left of its content.
func Salvage(message []byte) iter.Seq2[Field, bool] {
	return func(yield func(Field, bool) bool) {
		rest := message
		for f := range Fields(message) {
			if !yield(f, true) {
				return
			}
			rest = rest[len(f.Whole):]
		}
		if len(rest) == 0 {
			return
		}
		broken := Field{Whole: rest}
		if tag, _, n := Head(rest); n >= 0 {
			broken.Tag, broken.Content = tag, rest[n:]
		}
		yield(broken, false)
	}
}

// Has reports whether a message has a field with the tag, even one that is cut short.
func Has(message []byte, tag Tag) bool {
	for f := range Salvage(message) {
		if f.Tag == tag {
			return true
		}
	}
	return false
}

// Head parses the tag and the length that start a length-prefixed field, whose
// content need not be in b. It returns how many bytes they take, or -1.
func Head(b []byte) (tag Tag, size uint64, n int) {
	tag, tagBytes := consumeTag(b)
	if tagBytes < 0 || !tag.Sized() {
		return 0, 0, -1
	}
	size, sizeBytes := protowire.ConsumeVarint(b[tagBytes:])
	if sizeBytes < 0 {
		return 0, 0, -1
	}
	return tag, size, tagBytes + sizeBytes
}

// firstField parses the field that starts b, and reports whether it is well formed.
func firstField(b []byte) (Field, bool) {
	tag, start, end := Next(b)
	f := Field{Tag: tag, Whole: b[:end]}
	if tag.Sized() {
		f.Content = b[start:end]
	}
	return f, tag != 0
}

// Next parses the field that starts b, for a loop that cannot afford a [Field].
// The field ends at end, and b[start:end] follows its tag and any length. A
// malformed field has the tag zero, and takes all of b.
func Next(b []byte) (tag Tag, start, end int) {
	// Nearly all fields have a tag of one byte, and most a length of one or two.
	if len(b) >= 2 && b[0] > 7 && b[0] < 0x80 {
		tag = Tag(b[0])
		switch wireType := tag.wireType(); {
		case wireType == sized && b[1] < 0x80:
			start, end = 2, 2+int(b[1])
		case wireType == fixed64:
			start, end = 1, 1+8
		case wireType == varint && b[1] < 0x80:
			start, end = 1, 2
		case wireType == sized && len(b) > 2 && b[2] < 0x80:
			start, end = 3, 3+int(b[1]&0x7f)+int(b[2])<<7
		default:
			return nextOfAnySize(b)
		}
		if end <= len(b) {
			return tag, start, end
		}
	}
	return nextOfAnySize(b)
}

func nextOfAnySize(b []byte) (tag Tag, start, end int) {
	if len(b) >= 2+4 && Tag(b[0]) == SpanFlags && b[1] == 1 {
		return SpanFlags, 2, 2 + 4
	}
	tag, start = consumeTag(b)
	if start < 0 {
		return 0, 0, len(b)
	}
	size := protowire.ConsumeFieldValue(protowire.Number(tag>>3), protowire.Type(tag.wireType()), b[start:])
	if size < 0 {
		return 0, 0, len(b)
	}
	end = start + size
	if tag.Sized() {
		_, lengthBytes := binary.Uvarint(b[start:])
		start += lengthBytes
	}
	return tag, start, end
}

// consumeTag returns the tag that starts b and how many bytes it takes, or -1.
func consumeTag(b []byte) (Tag, int) {
	tag, n := binary.Uvarint(b)
	if tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return 0, -1
	}
	return Tag(tag), n
}
