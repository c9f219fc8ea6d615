package wire

import (
	"encoding/binary"

	"go.opentelemetry.io/otel/attribute"
)

// A simple attribute is a span's attribute with a key, and then a text or an integer. Most are
// such, and a span processor has each read twice: to be shown, and to find what it changed.

// cutSimple parses the field that starts b, if it is a simple attribute. Else size is zero.
// The content is the text or the integer's varint, as the tag says.
func cutSimple(b []byte) (key []byte, tag Tag, content []byte, size int) {
	pair, size := cutSized(b, 0)
	if size == 0 || size > len(b) || Tag(b[0]) != SpanAttribute {
		return nil, 0, nil, 0
	}
	keyStart, keyEnd := cutSized(b, pair)
	if keyEnd == 0 || Tag(b[pair]) != pairKey {
		return nil, 0, nil, 0
	}
	value, valueEnd := cutSized(b, keyEnd)
	if valueEnd != size || value >= size || Tag(b[keyEnd]) != pairValue {
		return nil, 0, nil, 0
	}
	start, end := value+1, 0
	switch tag = Tag(b[value]); tag {
	case ValueString:
		start, end = cutSized(b, value)
	case ValueInt:
		if _, n := binary.Uvarint(b[start:size]); n > 0 {
			end = start + n
		}
	}
	if end != size {
		return nil, 0, nil, 0
	}
	return b[keyStart:keyEnd], tag, b[start:end], size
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

// simpleAttribute decodes the field that starts b if it is a simple attribute. It returns
// the field's size, or else zero.
func (d *decoder) simpleAttribute(kv *attribute.KeyValue, b []byte) (size int) {
	key, tag, content, size := cutSimple(b)
	switch tag {
	case ValueString:
		setText(kv, d.text(key), d.text(content))
	case ValueInt:
		n, _ := binary.Uvarint(content)
		setInt(kv, d.text(key), int64(n))
	}
	return size
}

// MatchSimple compares the fields that start b with attrs, for as long as they are equal simple
// attributes. It returns how many those are, and their size.
func MatchSimple(b []byte, attrs []attribute.KeyValue) (matched, size int) {
	for i := range attrs {
		key, tag, content, n := cutSimple(b[size:])
		if n == 0 || string(key) != string(attrs[i].Key) || !hasValue(&attrs[i], tag, content) {
			return i, size
		}
		size += n
	}
	return len(attrs), size
}

func hasValue(kv *attribute.KeyValue, tag Tag, content []byte) bool {
	kind, number, text := partsOf(kv)
	if tag == ValueString {
		return kind == attribute.STRING && string(content) == text
	}
	n, _ := binary.Uvarint(content)
	return kind == attribute.INT64 && int64(n) == number
}

func publicPartsOf(kv *attribute.KeyValue) (kind attribute.Type, number int64, text string) {
	return kv.Value.Type(), kv.Value.AsInt64(), kv.Value.AsString()
}
