//go:build !purego

package spanoption

import (
	"reflect"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// An interface holds a table for its type, and a pointer to its value.
type optionWords struct {
	table unsafe.Pointer
	list  *[]attribute.KeyValue
}

// listTable is that of what trace.WithAttributes returns, if that is just the slice it
// was given. Otherwise it is no option's.
var listTable = func() unsafe.Pointer {
	given := []attribute.KeyValue{attribute.Int("probe", 1)}
	var option trace.SpanStartOption = trace.WithAttributes(given...)
	value := reflect.ValueOf(option)
	isSlice := value.Kind() == reflect.Slice && value.CanConvert(reflect.TypeOf(given))
	if !isSlice || value.Len() != 1 || value.Index(0).Interface() != any(given[0]) {
		return unsafe.Pointer(new(int))
	}
	return (*optionWords)(unsafe.Pointer(&option)).table
}()

func attributesIn(option trace.SpanStartOption) ([]attribute.KeyValue, bool) {
	if words := (*optionWords)(unsafe.Pointer(&option)); words.table == listTable {
		return *words.list, true
	}
	return nil, false
}
