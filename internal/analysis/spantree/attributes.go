package spantree

import (
	"iter"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
)

// Attributes is a read-only list of attributes, decoded as it is walked. The
// zero value is empty.
type Attributes struct {
	// encoded holds pairs of a key's index and a value. Each walk consumes a copy.
	encoded decoder
}

// All yields the attributes in their given order.
func (a Attributes) All() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		d := a.encoded
		for d.unread != "" {
			key := d.keys.names[d.uvarint()]
			if !yield(key, d.value()) {
				return
			}
		}
	}
}

// Get returns the first value with the given key, or an empty value and false.
func (a Attributes) Get(key string) (Value, bool) {
	for k, v := range a.All() {
		if k == key {
			return v, true
		}
	}
	return Value{}, false
}

// CopyTo copies the attributes to dst, which must be empty.
func (a Attributes) CopyTo(dst pcommon.Map) {
	// To put attributes one by one takes quadratic time, since each Put searches the
	// map. So add all the keys at once, and then fill in their values in order.
	keys := make([]string, 0, 32)
	for k := range a.All() {
		keys = append(keys, k)
	}
	attrconv.PutKeys(dst, keys)
	d := a.encoded
	for _, v := range dst.All() {
		d.uvarint() // Skip the key's index.
		d.value().CopyTo(v)
	}
}

// A Value is an attribute's value. An accessor for a type other than the value's
// own returns zero. The zero Value has the type Empty.
type Value struct {
	// The type says which of the other fields are set:
	//
	//	Str, Bytes         data is the content
	//	Int, Double, Bool  number holds the bits
	//	Map, Slice         data is the encoded entries, and keys names their keys
	//	Empty              none
	data   string
	number uint64
	keys   *keyTable
	typ    pcommon.ValueType
}

// Type returns the value's type.
func (v Value) Type() pcommon.ValueType { return v.typ }

// Str returns a string.
func (v Value) Str() string { return v.dataIf(pcommon.ValueTypeStr) }

// Bytes returns a copy of a byte array.
func (v Value) Bytes() []byte { return []byte(v.dataIf(pcommon.ValueTypeBytes)) }

// Int returns an integer.
func (v Value) Int() int64 { return int64(v.numberIf(pcommon.ValueTypeInt)) }

// Double returns a floating-point number.
func (v Value) Double() float64 { return math.Float64frombits(v.numberIf(pcommon.ValueTypeDouble)) }

// Bool returns a boolean.
func (v Value) Bool() bool { return v.numberIf(pcommon.ValueTypeBool) != 0 }

// Map returns the entries of a map.
func (v Value) Map() Attributes { return Attributes{decoder{v.dataIf(pcommon.ValueTypeMap), v.keys}} }

// Items yields the items of an array.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		d := decoder{v.dataIf(pcommon.ValueTypeSlice), v.keys}
		for d.unread != "" {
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
	copied := pcommon.NewValueEmpty()
	v.CopyTo(copied)
	return copied.AsString()
}

// CopyTo stores the value in dst, which must be empty.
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

// dataIf returns v.data if v has the given type, and otherwise "".
func (v Value) dataIf(typ pcommon.ValueType) string {
	if v.typ != typ {
		return ""
	}
	return v.data
}

// numberIf returns v.number if v has the given type, and otherwise 0.
func (v Value) numberIf(typ pcommon.ValueType) uint64 {
	if v.typ != typ {
		return 0
	}
	return v.number
}
