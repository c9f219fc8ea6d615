// Package fields turns what a marker says into attributes that every backend takes.
package fields

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A Description is what a marker's attributes say besides its fields. A text
// that is empty gives no attribute.
type Description struct {
	Category, Subcategory, Type, Window, Stack string

	Thread marker.Thread
	// HasThreadID says that Thread.ID is the thread's own, and so worth showing.
	HasThreadID bool
}

// Describe returns the description of a marker.
func Describe(m *marker.Marker) Description {
	d := Description{
		Category: m.Category, Subcategory: m.Subcategory, Window: m.Window, Stack: m.Stack,
		Thread: m.Thread, HasThreadID: m.Thread != marker.Thread{},
	}
	if m.Schema != nil {
		d.Type = m.Schema.Type
	}
	return d
}

// Append appends the attributes of a marker that has these fields. Of two with
// one key, the later counts: see [LastOfEachKey].
func (d *Description) Append(dst, fields []attribute.KeyValue) []attribute.KeyValue {
	return d.AppendAfterFields(append(d.AppendBeforeFields(dst), fields...))
}

// AppendBeforeFields appends the attributes that a field with the same key replaces.
func (d *Description) AppendBeforeFields(dst []attribute.KeyValue) []attribute.KeyValue {
	dst = AppendText(dst, marker.KeyCategory, d.Category)
	dst = AppendText(dst, marker.KeySubcategory, d.Subcategory)
	dst = AppendText(dst, marker.KeyType, d.Type)
	dst = AppendText(dst, marker.KeyWindow, d.Window)
	if d.HasThreadID {
		dst = append(dst, attribute.Int64(marker.KeyThreadID, d.Thread.ID))
	}
	return AppendText(dst, marker.KeyThreadName, d.Thread.Name)
}

// AppendAfterFields appends the attributes that replace a field with the same key.
func (d *Description) AppendAfterFields(dst []attribute.KeyValue) []attribute.KeyValue {
	return AppendText(dst, marker.KeyStack, d.Stack)
}

// IsDescribing reports whether a [Description] may give an attribute with the key.
func IsDescribing(key attribute.Key) bool {
	return slices.ContainsFunc(everyDescribing, func(kv attribute.KeyValue) bool { return kv.Key == key })
}

// everyDescribing has the attributes of a description that lacks nothing.
var everyDescribing = (&Description{"-", "-", "-", "-", "-", marker.Thread{Name: "-"}, true}).Append(nil, nil)

// AppendText appends an attribute, unless its text is empty.
func AppendText(dst []attribute.KeyValue, key, text string) []attribute.KeyValue {
	if text == "" {
		return dst
	}
	return append(dst, attribute.String(key, text))
}

// maxSearched is the number of attributes up to which a search is quicker than a map.
const maxSearched = 32

// LastOfEachKey removes repeated keys, in place and in linear time. A key stays
// where it came first, with the value that came last.
func LastOfEachKey(attrs []attribute.KeyValue) []attribute.KeyValue {
	if len(attrs) > maxSearched {
		return lastOfManyKeys(attrs)
	}
	kept := 0
	for i := range attrs {
		first := 0
		for first < kept && attrs[first].Key != attrs[i].Key {
			first++
		}
		if first != i {
			attrs[first] = attrs[i]
		}
		if first == kept {
			kept++
		}
	}
	return attrs[:kept]
}

func lastOfManyKeys(attrs []attribute.KeyValue) []attribute.KeyValue {
	places := make(map[attribute.Key]int, len(attrs))
	for _, kv := range attrs {
		first, seen := places[kv.Key]
		if !seen {
			first = len(places)
			places[kv.Key] = first
		}
		attrs[first] = kv
	}
	return attrs[:len(places)]
}

// maxPrefix is the longest key that is repeated before each member of an
// object. Under a longer one the object stays whole, or it could fill any memory.
const maxPrefix = 256

// AppendFlat appends fields to dst, and gives the members of objects dotted keys.
func AppendFlat(dst, fields []attribute.KeyValue) []attribute.KeyValue {
	if AreFlat(fields) {
		return append(dst, fields...)
	}
	// stack has the fields that are still to be looked at, with the next one last.
	stack := slices.Clone(fields)
	slices.Reverse(stack)
	for len(stack) > 0 {
		kv := stack[len(stack)-1]
		stack = stack[:len(stack)-1]
		var members []attribute.KeyValue
		if kv.Value.Type() == attribute.MAP && len(kv.Key) <= maxPrefix {
			members = kv.Value.AsMap()
		}
		if len(members) == 0 {
			dst = append(dst, kv)
		}
		for _, member := range slices.Backward(members) {
			stack = append(stack, attribute.KeyValue{Key: kv.Key + "." + member.Key, Value: member.Value})
		}
	}
	return dst
}

// AreFlat reports whether no field is an object.
func AreFlat(fields []attribute.KeyValue) bool {
	for i := range fields {
		if fields[i].Value.Type() == attribute.MAP {
			return false
		}
	}
	return true
}
