package bridge

import (
	"reflect"
	"strings"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// followsParent reports whether a sampler is the SDK's ParentBased, with the usual choice for
// each kind of parent. It then need not be asked about a span that has one.
func followsParent(sampler sdktrace.Sampler) bool {
	if sampler == nil {
		return true
	}
	root := sdktrace.TraceIDRatioBased(0.5)
	usual := sdktrace.ParentBased(root)
	// Only the SDK's own samplers are known to describe themselves truly.
	if reflect.TypeOf(sampler) != reflect.TypeOf(usual) || mayReadAttributes(reflect.ValueOf(sampler)) {
		return false
	}
	_, choices, _ := strings.Cut(usual.Description(), root.Description())
	namesChoices := strings.Contains(choices, sdktrace.NeverSample().Description())
	return namesChoices && strings.HasSuffix(sampler.Description(), choices)
}

// goesByTrace reports whether a sampler is one of the SDK's that look at nothing but the trace id.
func goesByTrace(sampler sdktrace.Sampler) bool {
	return sampler != nil && reflect.TypeOf(sampler) != reflect.TypeOf(sdktrace.ParentBased(sampler)) &&
		!mayReadAttributes(reflect.ValueOf(sampler))
}

// mayReadAttributes reports false only for the SDK's samplers that go by ids and flags.
// Any other gets a list of attributes of its own, as from the SDK, which it may reorder.
func mayReadAttributes(sampler reflect.Value) bool {
	switch sampler.Kind() {
	case reflect.Invalid:
		return false
	case reflect.Pointer, reflect.Interface:
		return mayReadAttributes(sampler.Elem())
	}
	switch sampler.Type() {
	case typeOfSampler(sdktrace.AlwaysSample()), typeOfSampler(sdktrace.NeverSample()),
		typeOfSampler(sdktrace.TraceIDRatioBased(0.5)), typeOfSampler(sdktrace.TraceIDRatioBased(1)):
		return false
	case typeOfSampler(sdktrace.ParentBased(sdktrace.AlwaysSample())):
		return anyPartMayReadAttributes(sampler)
	}
	return true
}

func typeOfSampler(s sdktrace.Sampler) reflect.Type {
	return reflect.Indirect(reflect.ValueOf(s)).Type()
}

// anyPartMayReadAttributes asks each sampler in a struct, and in the structs within it.
func anyPartMayReadAttributes(whole reflect.Value) bool {
	for _, part := range whole.Fields() {
		if part.Kind() == reflect.Struct && anyPartMayReadAttributes(part) {
			return true
		}
		isMissing := part.Kind() == reflect.Interface && part.IsNil() // Nothing is known of it, nor may be asked.
		if isMissing || part.Kind() != reflect.Struct && mayReadAttributes(part) {
			return true
		}
	}
	return false
}
