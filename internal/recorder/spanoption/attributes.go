//go:build !purego

package spanoption

import (
	"reflect"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// attributeOption is the type that trace.WithAttributes returns if that is just
// the slice it was given, and otherwise nil.
var attributeOption = func() reflect.Type {
	given := []attribute.KeyValue{attribute.Int("probe", 1)}
	option := reflect.ValueOf(trace.WithAttributes(given...))
	if option.Kind() != reflect.Slice || !option.CanConvert(reflect.TypeOf(given)) {
		return nil
	}
	if option.Len() != 1 || option.Index(0).Interface() != any(given[0]) {
		return nil
	}
	return option.Type()
}()

func attributesIn(option trace.SpanStartOption) ([]attribute.KeyValue, bool) {
	if option == nil || reflect.TypeOf(option) != attributeOption {
		return nil, false
	}
	// The second word of an interface points to its value.
	return *(*[2]*[]attribute.KeyValue)(unsafe.Pointer(&option))[1], true
}
