package record

import (
	"math"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// queueCategory names the markers that are waits in a queue. Such a wait is recorded by the
// goroutine that ends it, and so covers other work of that goroutine which is no part of it.
var queueCategory, _ = marker.Queue.Names()

// IsQueue reports whether the markers of a category are asynchronous by default.
func IsQueue[T string | []byte](category T) bool { return string(category) == queueCategory }

// A Plain is the parts of a marker that has no window, key, track or stack. They share the
// record's memory.
type Plain struct {
	// Name and Category are nil if they are the type's.
	Name, Category, Subcategory []byte
	// Async says that an option made the marker asynchronous.
	Async bool
	// Fields may be two sets: see [Marker].
	Fields []byte
}

// Plain reads a record that this process wrote. It reports false if that is not plain.
func (m Marker) Plain(out *Plain) bool {
	const name, category, key = 1 << TextName, 1 << TextCategory, 1 << TextKey
	present := m[markerFlags] &^ (flagParent | flagUnsampled)
	*out = Plain{Fields: m[m.textsStart():]}
	if present&name != 0 {
		out.Name, out.Fields = cutText(out.Fields)
	}
	if present&category != 0 {
		out.Category, out.Fields = cutText(out.Fields)
		out.Subcategory, out.Fields = cutText(out.Fields)
	}
	switch present &^ (name | category) {
	case 0:
		return true
	case key:
		var text []byte
		text, out.Fields = cutText(out.Fields)
		out.Async = true
		return len(text) == 0
	default:
		return false
	}
}

// HasTexts reports whether the marker has any [Text]. One without is plain.
func (m Marker) HasTexts() bool { return m[markerFlags]&^(flagParent|flagUnsampled) != 0 }

// AfterHead returns the texts and the fields.
func (m Marker) AfterHead() []byte { return m[m.textsStart():] }

func cutText(b []byte) (text, rest []byte) {
	end := 4 + le.Uint32(b)
	return b[4:end], b[end:]
}

// TypeNumber returns the number of the marker's type.
func (m Marker) TypeNumber() uint16 { return le.Uint16(m[markerType:]) }

// Thread returns the id of the marker's goroutine or track.
func (m Marker) Thread() int64 { return int64(le.Uint64(m[markerThread:])) }

// Type returns a marker type, or nil if it is not defined.
func (d *Dictionary) Type(number uint16) *Type {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.types[number]
}

// CutField cuts the first field off some that this process wrote. It is a number or a text,
// as its storage says.
func CutField(storage byte, fields []byte) (number uint64, text, rest []byte) {
	if storage == StoreString || storage == StoreBytes {
		text, rest = cutText(fields)
		return 0, text, rest
	}
	return le.Uint64(fields), nil, fields[8:]
}

// FieldValue returns the value of a field that is no entity.
func FieldValue(storage byte, number uint64, text []byte) attribute.Value {
	switch {
	case storage == StoreString:
		return attribute.StringValue(string(text))
	case storage == StoreBytes:
		return attribute.ByteSliceValue(text)
	case storage == StoreBool:
		return attribute.BoolValue(number != 0)
	case storage == StoreFloat:
		return attribute.Float64Value(math.Float64frombits(number))
	case storage == StoreUint && number > math.MaxInt64:
		return attribute.StringValue(strconv.FormatUint(number, 10))
	default:
		return attribute.Int64Value(int64(number))
	}
}
