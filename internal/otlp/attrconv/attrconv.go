// Package attrconv converts attributes between the forms of the OpenTelemetry
// API and of the Collector's pdata.
package attrconv

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"
)

// Put gives the empty map m the attributes, in linear time. Of two with one
// key, the later wins.
func Put(m pcommon.Map, attrs []attribute.KeyValue) {
	if len(attrs) > maxSearched {
		keys := make([]string, len(attrs))
		for i, kv := range attrs {
			keys[i] = string(kv.Key)
		}
		Fill(m, keys, func(i int, v pcommon.Value) { Set(v, attrs[i].Value) })
		return
	}
	m.EnsureCapacity(len(attrs))
	for i := range attrs {
		switch key, v := string(attrs[i].Key), &attrs[i].Value; v.Type() {
		case attribute.STRING: // The commonest types have a shorter way.
			m.PutStr(key, v.AsString())
		case attribute.INT64:
			m.PutInt(key, v.AsInt64())
		default:
			Set(m.PutEmpty(key), *v)
		}
	}
}

// Set stores v in dst, which is empty.
func Set(dst pcommon.Value, v attribute.Value) {
	switch v.Type() {
	case attribute.EMPTY:
	case attribute.BOOL:
		dst.SetBool(v.AsBool())
	case attribute.INT64:
		dst.SetInt(v.AsInt64())
	case attribute.FLOAT64:
		dst.SetDouble(v.AsFloat64())
	case attribute.STRING:
		dst.SetStr(v.AsString())
	case attribute.BYTESLICE:
		dst.SetEmptyBytes().FromRaw(v.AsByteSlice())
	case attribute.BOOLSLICE:
		setSlice(dst, v.AsBoolSlice(), pcommon.Value.SetBool)
	case attribute.INT64SLICE:
		setSlice(dst, v.AsInt64Slice(), pcommon.Value.SetInt)
	case attribute.FLOAT64SLICE:
		setSlice(dst, v.AsFloat64Slice(), pcommon.Value.SetDouble)
	case attribute.STRINGSLICE:
		setSlice(dst, v.AsStringSlice(), pcommon.Value.SetStr)
	case attribute.SLICE:
		setSlice(dst, v.AsSlice(), Set)
	case attribute.MAP:
		Put(dst.SetEmptyMap(), v.AsMap())
	}
}

func setSlice[T any](dst pcommon.Value, items []T, set func(pcommon.Value, T)) {
	s := dst.SetEmptySlice()
	s.EnsureCapacity(len(items))
	for _, item := range items {
		set(s.AppendEmpty(), item)
	}
}

// Append appends the attributes of m to dst.
func Append(dst []attribute.KeyValue, m pcommon.Map) []attribute.KeyValue {
	for k, v := range m.All() {
		dst = append(dst, attribute.KeyValue{Key: attribute.Key(k), Value: Value(v)})
	}
	return dst
}

// Value converts one value. Every array becomes an [attribute.SLICE].
func Value(v pcommon.Value) attribute.Value {
	switch v.Type() {
	case pcommon.ValueTypeBool:
		return attribute.BoolValue(v.Bool())
	case pcommon.ValueTypeInt:
		return attribute.Int64Value(v.Int())
	case pcommon.ValueTypeDouble:
		return attribute.Float64Value(v.Double())
	case pcommon.ValueTypeStr:
		return attribute.StringValue(v.Str())
	case pcommon.ValueTypeBytes:
		return attribute.ByteSliceValue(v.Bytes().AsRaw())
	case pcommon.ValueTypeSlice:
		items := make([]attribute.Value, 0, v.Slice().Len())
		for _, item := range v.Slice().All() {
			items = append(items, Value(item))
		}
		return attribute.SliceValue(items...)
	case pcommon.ValueTypeMap:
		return attribute.MapValue(Append(nil, v.Map())...)
	default:
		return attribute.Value{}
	}
}
