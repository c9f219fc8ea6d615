package wire

import (
	"encoding/binary"

	"go.opentelemetry.io/otel/attribute"
)

// A simple attribute is a span's attribute with a key, and then a text or an integer. Most are
// such, and decoding them is most of what a span processor adds to the cost of a span.

// simpleAttributes decodes the fields that start b into attrs, which are zero, for as long as they
// are simple attributes. It returns how many those are, and their size.
func (d *decoder) simpleAttributes(attrs []attribute.KeyValue, b []byte) (taken, size int) {
	for i := range attrs {
		pair, end := cutSized(b, size)
		if end == 0 || end > len(b) || Tag(b[size]) != SpanAttribute {
			return i, size
		}
		keyStart, keyEnd := cutSized(b, pair)
		if keyEnd == 0 || Tag(b[pair]) != pairKey {
			return i, size
		}
		value, valueEnd := cutSized(b, keyEnd)
		if valueEnd != end || value >= end || Tag(b[keyEnd]) != pairValue {
			return i, size
		}
		key := d.text(b[keyStart:keyEnd])
		switch Tag(b[value]) {
		case ValueString:
			textStart, textEnd := cutSized(b, value)
			if textEnd != end {
				return i, size
			}
			setText(&attrs[i], key, d.text(b[textStart:end]))
		case ValueInt:
			number, n := binary.Uvarint(b[value+1 : end])
			if n <= 0 || value+1+n != end {
				return i, size
			}
			setInt(&attrs[i], key, int64(number))
		default:
			return i, size
		}
		size = end
	}
	return len(attrs), size
}

// cutSized returns where the content lies of the field at an offset, if that has a tag of one
// byte and a length of one or two. Else it returns zeros. The end may lie past that of b.
func cutSized(b []byte, at int) (start, end int) {
	switch {
	case at+1 >= len(b):
	case b[at+1] < 0x80:
		start, end = at+2, at+2+int(b[at+1])
	case at+2 < len(b) && b[at+2] < 0x80:
		start, end = at+3, at+3+int(b[at+1]&0x7f)+int(b[at+2])<<7
	}
	return start, end
}
