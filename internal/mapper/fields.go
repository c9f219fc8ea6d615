package mapper

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/otel/attribute"
)

// maxPrefix is the longest key that is repeated before each member of an
// object. Under a longer one the object stays whole, or it could fill any memory.
const maxPrefix = 256

// appendFlat appends fields to dst, giving nested objects dotted keys.
func appendFlat(dst, fields []attribute.KeyValue) []attribute.KeyValue {
	if !slices.ContainsFunc(fields, func(kv attribute.KeyValue) bool { return kv.Value.Type() == attribute.MAP }) {
		return append(dst, fields...)
	}
	var later []attribute.KeyValue // in reverse order
	for len(fields) > 0 || len(later) > 0 {
		var kv attribute.KeyValue
		if n := len(later); n > 0 {
			kv, later = later[n-1], later[:n-1]
		} else {
			kv, fields = fields[0], fields[1:]
		}
		var members []attribute.KeyValue
		if kv.Value.Type() == attribute.MAP && len(kv.Key) <= maxPrefix {
			members = kv.Value.AsMap()
		}
		if len(members) == 0 {
			dst = append(dst, kv)
		}
		for _, member := range slices.Backward(members) {
			later = append(later, attribute.KeyValue{Key: kv.Key + "." + member.Key, Value: member.Value})
		}
	}
	return dst
}

// mapLeaves returns v with change applied to each text and float in it.
func mapLeaves(v attribute.Value, change func(attribute.Value) attribute.Value) attribute.Value {
	var items []attribute.Value
	switch v.Type() {
	case attribute.STRINGSLICE:
		for _, s := range v.AsStringSlice() {
			items = append(items, attribute.StringValue(s))
		}
	case attribute.FLOAT64SLICE:
		for _, f := range v.AsFloat64Slice() {
			items = append(items, attribute.Float64Value(f))
		}
	case attribute.SLICE:
		items = v.AsSlice()
	case attribute.MAP:
		members := v.AsMap()
		for i, kv := range members {
			members[i] = attribute.KeyValue{Key: attribute.Key(validText(string(kv.Key))), Value: mapLeaves(kv.Value, change)}
		}
		return attribute.MapValue(members...)
	default:
		return change(v)
	}
	for i := range items {
		items[i] = mapLeaves(items[i], change)
	}
	return attribute.SliceValue(items...)
}

func validText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// portable returns a value that every backend takes. Protobuf refuses invalid
// UTF-8, and one NaN or infinity makes Jaeger fail a whole trace.
func portable(v attribute.Value) attribute.Value {
	return mapLeaves(v, func(leaf attribute.Value) attribute.Value {
		switch f := leaf.AsFloat64(); {
		case leaf.Type() == attribute.STRING:
			return attribute.StringValue(validText(leaf.AsString()))
		case leaf.Type() == attribute.FLOAT64 && (math.IsNaN(f) || math.IsInf(f, 0)):
			return attribute.StringValue(leaf.String())
		}
		return leaf
	})
}

// AppendPortable appends fields in the form that every backend takes: with valid
// UTF-8, and with NaN and the infinities as text.
func AppendPortable(dst, fields []attribute.KeyValue) []attribute.KeyValue {
	for _, kv := range fields {
		dst = append(dst, attribute.KeyValue{Key: attribute.Key(validText(string(kv.Key))), Value: portable(kv.Value)})
	}
	return dst
}

// valueSize estimates the memory that an array or object takes.
func valueSize(v attribute.Value) int {
	const each = 48
	size := each
	mapLeaves(v, func(leaf attribute.Value) attribute.Value {
		size += each + len(leaf.String())
		return leaf
	})
	return size
}
