package otlp

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// A wireField is a length-delimited field of an encoded message.
type wireField struct {
	number protowire.Number
	body   []byte
	// whole is false if the field runs past the end of its message.
	whole bool
}

// wireFields yields the length-delimited fields of a message. Where the
// encoding breaks, it ends with a field that is not whole.
func wireFields(b []byte) iter.Seq[wireField] {
	return func(yield func(wireField) bool) {
		for len(b) > 0 {
			number, size, head := consumeHead(b)
			if head < 0 {
				_, _, n := protowire.ConsumeField(b)
				if n < 0 {
					yield(wireField{})
					return
				}
				b = b[n:]
				continue
			}
			b = b[head:]
			n := int(min(size, uint64(len(b))))
			if !yield(wireField{number, b[:n], uint64(n) == size}) {
				return
			}
			b = b[n:]
		}
	}
}

func has(message []byte, number protowire.Number) bool {
	for f := range wireFields(message) {
		if f.number == number {
			return true
		}
	}
	return false
}

// consumeHead parses the tag and the length of a length-delimited field. It
// returns how many bytes they take, or -1.
func consumeHead(b []byte) (number protowire.Number, size uint64, n int) {
	number, typ, tag := protowire.ConsumeTag(b)
	if tag < 0 || typ != protowire.BytesType {
		return 0, 0, -1
	}
	size, n = protowire.ConsumeVarint(b[tag:])
	if n < 0 {
		return 0, 0, -1
	}
	return number, size, tag + n
}

// lengthBytes is the width to which a length is padded, so that it can be
// filled in once the field is written.
const lengthBytes = 5

// begin opens a length-delimited field, and returns where its body starts.
func begin(b []byte, number protowire.Number) ([]byte, int) {
	b = protowire.AppendTag(b, number, protowire.BytesType)
	b = append(b, make([]byte, lengthBytes)...)
	return b, len(b)
}

// end closes the field whose body is b[body:].
func end(b []byte, body int) {
	size := uint64(len(b) - body)
	for i := body - lengthBytes; i < body; i++ {
		b[i] = byte(size) | 0x80
		size >>= 7
	}
	b[body-1] &^= 0x80
}

func appendField(b []byte, number protowire.Number, body []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, number, protowire.BytesType), body)
}
