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

// A change is what the options of a span's kind, links and root are.
type change func(trace.SpanConfig) trace.SpanConfig

type changeWords struct {
	table unsafe.Pointer
	apply change
}

// changeTable is that of what trace.WithSpanKind returns, if that is a change. Otherwise it is no option's.
var changeTable = func() unsafe.Pointer {
	option := trace.WithSpanKind(trace.SpanKindProducer)
	if !reflect.ValueOf(option).CanConvert(reflect.TypeFor[change]()) {
		return unsafe.Pointer(new(int))
	}
	words := (*changeWords)(unsafe.Pointer(&option))
	if config := words.apply(trace.SpanConfig{}); config.SpanKind() != trace.SpanKindProducer {
		return unsafe.Pointer(new(int))
	}
	return words.table
}()

// apply reports whether the option is a change. Package trace would copy the config four times more.
func apply(option trace.SpanStartOption, config *trace.SpanConfig) bool {
	words := (*changeWords)(unsafe.Pointer(&option))
	if words.table != changeTable {
		return false
	}
	*config = words.apply(*config)
	return true
}
