package spantree

import (
	"iter"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// Attributes is a read-only list of attributes, decoded as it is walked. The
// zero value is empty.
type Attributes struct{ encoded decoder }

// All yields the attributes in their given order.
func (a Attributes) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for d := a.encoded; d.rest != ""; {
			key := d.keys.names[d.number()]
			if !yield(key, d.value()) {
				return
			}
		}
	}
}

// Get returns the first value with the given key, or an empty one.
func (a Attributes) Get(key string) (Value, bool) {
	for k, v := range a.All() {
		if k == key {
			return v, true
		}
	}
	return Value{}, false
}

// CopyTo fills dst, which is empty.
func (a Attributes) CopyTo(dst pcommon.Map) {
	keys := make([]string, 0, 32)
	for k := range a.All() {
		keys = append(keys, k)
	}
	attrconv.PutKeys(dst, keys)
	d := a.encoded
	for _, v := range dst.All() {
		d.number()
		d.value().CopyTo(v)
	}
}

// A Value is an attribute's value. The accessors of the types that it does not
// have return zero.
type Value struct {
	data   string
	number uint64
	keys   *keyTable
	typ    pcommon.ValueType
}

// Type returns the value's type.
func (v Value) Type() pcommon.ValueType { return v.typ }

// Str returns a string.
func (v Value) Str() string { return v.dataOf(pcommon.ValueTypeStr) }

// Bytes returns a copy of a byte array.
func (v Value) Bytes() []byte { return []byte(v.dataOf(pcommon.ValueTypeBytes)) }

// Int returns an integer.
func (v Value) Int() int64 { return int64(v.numberOf(pcommon.ValueTypeInt)) }

// Double returns a floating-point number.
func (v Value) Double() float64 { return math.Float64frombits(v.numberOf(pcommon.ValueTypeDouble)) }

// Bool returns a boolean.
func (v Value) Bool() bool { return v.numberOf(pcommon.ValueTypeBool) != 0 }

// Map returns the entries of a map.
func (v Value) Map() Attributes { return Attributes{decoder{v.dataOf(pcommon.ValueTypeMap), v.keys}} }

// Items yields the items of an array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for d := (decoder{v.dataOf(pcommon.ValueTypeSlice), v.keys}); d.rest != ""; {
			if !yield(d.value()) {
				return
			}
		}
	}
}

// String returns a value of any type as [pcommon.Value.AsString] does.
func (v Value) String() string {
	if v.typ == pcommon.ValueTypeStr || v.typ == pcommon.ValueTypeEmpty {
		return v.data
	}
	p := pcommon.NewValueEmpty()
	v.CopyTo(p)
	return p.AsString()
}

// CopyTo stores the value in dst, which is empty.
func (v Value) CopyTo(dst pcommon.Value) {
	switch v.typ {
	case pcommon.ValueTypeStr:
		dst.SetStr(v.data)
	case pcommon.ValueTypeInt:
		dst.SetInt(v.Int())
	case pcommon.ValueTypeDouble:
		dst.SetDouble(v.Double())
	case pcommon.ValueTypeBool:
		dst.SetBool(v.Bool())
	case pcommon.ValueTypeBytes:
		dst.SetEmptyBytes().FromRaw(v.Bytes())
	case pcommon.ValueTypeMap:
		v.Map().CopyTo(dst.SetEmptyMap())
	case pcommon.ValueTypeSlice:
		items := dst.SetEmptySlice()
		for item := range v.Items() {
			item.CopyTo(items.AppendEmpty())
		}
	case pcommon.ValueTypeEmpty:
	}
}

func (v Value) dataOf(typ pcommon.ValueType) string {
	if v.typ != typ {
		return ""
	}
	return v.data
}

func (v Value) numberOf(typ pcommon.ValueType) uint64 {
	if v.typ != typ {
		return 0
	}
	return v.number
}
