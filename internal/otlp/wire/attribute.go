package wire

import (
	"encoding/binary"
	"math"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
	"google.golang.org/protobuf/encoding/protowire"
)

// ValueLimits are the SDK's limits on one attribute value. A negative number
// sets no limit.
type ValueLimits struct {
	// Length bounds the characters of a string and the bytes of a byte slice.
	Length int
	// Depth bounds nesting. A collection below it becomes an empty value.
	Depth int
}

// NoLimits leaves values as they are.
var NoLimits = ValueLimits{Length: -1, Depth: -1}

// AppendAttribute appends kv as a KeyValue in the field tag.
func AppendAttribute(b []byte, tag Tag, kv *attribute.KeyValue, limits ValueLimits) []byte {
	if grown, isShort := AppendShortAttribute(b, tag, kv, limits.Length); isShort {
		return grown
	}
	b, start := open(b, tag)
	b = AppendText(b, pairKey, string(kv.Key))
	b = appendValue(b, pairValue, &kv.Value, limits)
	return finish(b, start)
}

// AppendShortAttribute is AppendAttribute for the commonest attributes, and reports false
// for others. Those have a short key, and an integer or ASCII text within a limit.
func AppendShortAttribute(b []byte, tag Tag, kv *attribute.KeyValue, maxLength int) ([]byte, bool) {
	key := string(kv.Key)
	switch kind := kv.Value.Type(); {
	case !IsShortKey(key):
	case kind == attribute.INT64:
		return AppendIntAttribute(b, tag, key, kv.Value.AsInt64()), true
	case kind == attribute.STRING:
		if s := kv.Value.AsString(); uint(len(s)) <= uint(maxLength) && IsASCII(s) {
			return AppendTextAttribute(b, tag, key, s), true
		}
	}
	return b, false
}

// UsualOverhead bounds what [AppendUsualAttributes] touches for an attribute, besides its key and its text.
const UsualOverhead = 24

// maxShortKey leaves room for any integer in a KeyValue whose length takes one byte.
const maxShortKey = 100

// IsShortKey reports whether a key is one for [AppendIntAttribute] and [AppendTextAttribute].
func IsShortKey(key string) bool { return len(key) <= maxShortKey && IsASCII(key) }

// AppendIntAttribute is a quick AppendAttribute for a short key and an integer.
func AppendIntAttribute(b []byte, tag Tag, key string, n int64) []byte {
	b = appendShortPair(b, tag, key, 1+protowire.SizeVarint(uint64(n)))
	return binary.AppendUvarint(append(b, byte(ValueInt)), uint64(n))
}

// AppendTextAttribute is a quick AppendAttribute for a short key and valid text.
func AppendTextAttribute[T string | []byte](b []byte, tag Tag, key string, text T) []byte {
	// Most are so short that each length is one byte.
	if len(key)+len(text) < 0x80-6 {
		b = appendShortPair(b, tag, key, 2+len(text))
		return append(append(b, byte(ValueString), byte(len(text))), text...)
	}
	valueSize := sizeOfField(len(text))
	b = appendHeadOf(b, tag, 2+len(key)+sizeOfField(valueSize))
	b = append(append(b, byte(pairKey), byte(len(key))), key...)
	b = appendHeadOf(b, pairValue, valueSize)
	return append(appendHeadOf(b, ValueString, len(text)), text...)
}

// appendShortPair appends all of a KeyValue but the size bytes of its value.
func appendShortPair(b []byte, tag Tag, key string, size int) []byte {
	b = append(b, byte(tag), byte(4+len(key)+size), byte(pairKey), byte(len(key)))
	return append(append(b, key...), byte(pairValue), byte(size))
}

// AppendAttributes appends each attribute in the field tag.
func AppendAttributes(b []byte, tag Tag, attrs []attribute.KeyValue, limits ValueLimits) []byte {
	for i := range attrs {
		b = AppendAttribute(b, tag, &attrs[i], limits)
	}
	return b
}

// AppendSizedValue appends the length of an AnyValue, and the AnyValue.
func AppendSizedValue(b []byte, v *attribute.Value) []byte {
	if s := v.AsString(); v.Type() == attribute.STRING && len(s) < 0x80-2 && IsASCII(s) {
		return append(append(b, byte(2+len(s)), byte(ValueString), byte(len(s))), s...)
	}
	b = append(b, 0)
	return finish(appendValueContent(b, v, NoLimits), len(b))
}

// AppendPair appends a KeyValue in the field tag, of a valid key and an encoded AnyValue.
func AppendPair(b []byte, tag Tag, key, value string) []byte {
	if len(key)+len(value) < 0x80-4 {
		return append(appendShortPair(b, tag, key, len(value)), value...)
	}
	b, start := open(b, tag)
	b = AppendBytes(b, pairKey, key)
	return finish(AppendBytes(b, pairValue, value), start)
}

// AppendFlag appends a span attribute that is true.
func AppendFlag(span []byte, key string) []byte {
	flag := attribute.Bool(key, true)
	return AppendAttribute(span, SpanAttribute, &flag, NoLimits)
}

// AttributeKey returns the key of an encoded KeyValue.
func AttributeKey(pair []byte) []byte {
	for f := range Fields(pair) {
		if f.Tag == pairKey {
			return f.Content
		}
	}
	return nil
}

// RequestOfKeys returns a request with one resource, whose attributes have these
// keys and no values.
func RequestOfKeys(keys []string) []byte {
	b, resourceSpans := open(nil, RequestItem)
	b, resource := open(b, GroupOwner)
	for _, key := range keys {
		var pair int
		b, pair = open(b, ResourceAttribute)
		b = finish(AppendBytes(b, pairKey, key), pair)
	}
	return finish(finish(b, resource), resourceSpans)
}

func appendValue(b []byte, tag Tag, v *attribute.Value, limits ValueLimits) []byte {
	b, start := open(b, tag)
	return finish(appendValueContent(b, v, limits), start)
}

func appendValueContent(b []byte, v *attribute.Value, limits ValueLimits) []byte {
	switch v.Type() {
	case attribute.EMPTY:
	case attribute.STRING:
		s := v.AsString()
		if limits.Length >= 0 && len(s) > limits.Length {
			s = shorten(s, limits.Length)
		}
		if utf8.ValidString(s) {
			b = AppendBytes(b, ValueString, s)
		} else {
			b = AppendBytes(b, valueBytes, s)
		}
	case attribute.INT64:
		b = binary.AppendUvarint(append(b, byte(ValueInt)), uint64(v.AsInt64()))
	case attribute.FLOAT64:
		b = binary.LittleEndian.AppendUint64(append(b, byte(ValueDouble)), math.Float64bits(v.AsFloat64()))
	case attribute.BOOL:
		b = append(b, byte(ValueBool), 0)
		if v.AsBool() {
			b[len(b)-1] = 1
		}
	default:
		if limits.Depth != 0 {
			limits.Depth--
			b = appendCollection(b, *v, limits)
		}
	}
	return b
}

func appendCollection(b []byte, v attribute.Value, limits ValueLimits) []byte {
	switch v.Type() {
	case attribute.BYTESLICE:
		raw := v.AsByteSlice()
		if limits.Length >= 0 {
			raw = raw[:min(len(raw), limits.Length)]
		}
		return AppendBytes(b, valueBytes, raw)
	case attribute.BOOLSLICE:
		return appendArray(b, v.AsBoolSlice(), attribute.BoolValue, limits)
	case attribute.INT64SLICE:
		return appendArray(b, v.AsInt64Slice(), attribute.Int64Value, limits)
	case attribute.FLOAT64SLICE:
		return appendArray(b, v.AsFloat64Slice(), attribute.Float64Value, limits)
	case attribute.STRINGSLICE:
		return appendArray(b, v.AsStringSlice(), attribute.StringValue, limits)
	case attribute.SLICE:
		return appendArray(b, v.AsSlice(), func(v attribute.Value) attribute.Value { return v }, limits)
	case attribute.MAP:
		return appendMap(b, v.AsMap(), limits)
	default:
		return b
	}
}

func appendArray[T any](b []byte, items []T, value func(T) attribute.Value, limits ValueLimits) []byte {
	b, start := open(b, valueArray)
	for _, item := range items {
		v := value(item)
		b = appendValue(b, listItem, &v, limits)
	}
	return finish(b, start)
}

// appendMap keeps the last of equal keys. A map value holds its pairs sorted.
func appendMap(b []byte, pairs []attribute.KeyValue, limits ValueLimits) []byte {
	b, start := open(b, valueMap)
	for i := range pairs {
		if i+1 == len(pairs) || pairs[i+1].Key != pairs[i].Key {
			b = AppendAttribute(b, listItem, &pairs[i], limits)
		}
	}
	return finish(b, start)
}

// shorten returns the first n characters of s. As in the SDK, bytes that are
// not UTF-8 are left out, and not counted.
func shorten(s string, n int) string {
	if !utf8.ValidString(s) {
		var valid strings.Builder
		for i, r := range s {
			if r != utf8.RuneError || strings.HasPrefix(s[i:], "\uFFFD") {
				valid.WriteRune(r)
			}
		}
		s = valid.String()
	}
	for i := range s {
		if n == 0 {
			return s[:i]
		}
		n--
	}
	return s
}
