package fields

import (
	"math"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// ValidText returns s with U+FFFD in place of what is not UTF-8.
func ValidText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// AppendPortable appends fields with valid keys and [Portable] values.
func AppendPortable(dst, fields []attribute.KeyValue) []attribute.KeyValue {
	for _, kv := range fields {
		dst = append(dst, attribute.KeyValue{Key: attribute.Key(ValidText(string(kv.Key))), Value: Portable(kv.Value)})
	}
	return dst
}

// IsPlain reports whether a value is of the commonest kinds, which are [Portable] as they are.
func IsPlain(v *attribute.Value) bool {
	switch v.Type() {
	case attribute.INT64, attribute.BOOL:
		return true
	case attribute.STRING:
		return wire.IsASCII(v.AsString()) || utf8.ValidString(v.AsString())
	default:
		return false
	}
}

// Portable returns a value that every backend takes. Protobuf refuses invalid
// UTF-8, and one NaN or infinity makes Jaeger fail a whole trace, so those become
// valid text. So does what nests deeper than a Collector decodes.
func Portable(v attribute.Value) attribute.Value {
	return MapLeaves(v, func(leaf attribute.Value) attribute.Value {
		switch leaf.Type() {
		case attribute.STRING:
			return attribute.StringValue(ValidText(leaf.AsString()))
		case attribute.FLOAT64:
			if f := leaf.AsFloat64(); math.IsNaN(f) || math.IsInf(f, 0) {
				return attribute.StringValue(leaf.String())
			}
		}
		return leaf
	})
}

// The number of protobuf messages that each step into an attribute takes.
const (
	stepToValue  = 2 // KeyValue, AnyValue
	stepToItem   = 2 // ArrayValue, AnyValue
	stepToMember = 3 // KeyValueList, KeyValue, AnyValue
)

// MapLeaves returns v with change applied to each text and float in it. An array
// or object at [wire.MaxDepth] counts as the text that JSON has for it.
func MapLeaves(v attribute.Value, change func(attribute.Value) attribute.Value) attribute.Value {
	return mapLeaves(v, change, wire.MaxDepth-stepToValue)
}

// mapLeaves has room for so many more messages below v.
func mapLeaves(v attribute.Value, change func(attribute.Value) attribute.Value, room int) attribute.Value {
	switch v.Type() {
	case attribute.EMPTY, attribute.BOOL, attribute.INT64, attribute.FLOAT64, attribute.STRING, attribute.BYTESLICE:
		return change(v)
	case attribute.MAP:
		return mapMembers(v, change, room)
	default:
		return mapItems(v, change, room)
	}
}

func mapMembers(object attribute.Value, change func(attribute.Value) attribute.Value, room int) attribute.Value {
	members := object.AsMap()
	if room < 1 || room < stepToMember && len(members) > 0 {
		return change(attribute.StringValue(object.String()))
	}
	for i := range members {
		members[i].Key = attribute.Key(ValidText(string(members[i].Key)))
		members[i].Value = mapLeaves(members[i].Value, change, room-stepToMember)
	}
	return attribute.MapValue(members...)
}

func mapItems(array attribute.Value, change func(attribute.Value) attribute.Value, room int) attribute.Value {
	var items []attribute.Value
	switch array.Type() {
	case attribute.STRINGSLICE:
		items = valuesOf(array.AsStringSlice(), attribute.StringValue)
	case attribute.FLOAT64SLICE:
		items = valuesOf(array.AsFloat64Slice(), attribute.Float64Value)
	case attribute.SLICE:
		items = array.AsSlice()
	default: // Integers and booleans need no change.
		if room < stepToItem {
			array = attribute.StringValue(array.String())
		}
		return change(array)
	}
	if room < 1 || room < stepToItem && len(items) > 0 {
		return change(attribute.StringValue(array.String()))
	}
	for i := range items {
		items[i] = mapLeaves(items[i], change, room-stepToItem)
	}
	return attribute.SliceValue(items...)
}

func valuesOf[T any](items []T, value func(T) attribute.Value) []attribute.Value {
	values := make([]attribute.Value, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}
