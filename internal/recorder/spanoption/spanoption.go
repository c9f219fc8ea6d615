// Package spanoption reads the options of a span's start without the copy of
// the attributes that [trace.NewSpanStartConfig] makes.
package spanoption

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// OnlyAttributes returns the attributes, if the options are no more than one list of those.
func OnlyAttributes(options []trace.SpanStartOption) ([]attribute.KeyValue, bool) {
	if len(options) == 1 {
		return attributesIn(options[0])
	}
	return nil, len(options) == 0
}

// Start applies options to config, and returns the attributes among them. Those
// may be the caller's own slice.
func Start(config *trace.SpanConfig, options []trace.SpanStartOption) []attribute.KeyValue {
	var attrs []attribute.KeyValue
	others := make([]trace.SpanStartOption, 0, 8)
	for _, option := range options {
		switch more, ok := attributesIn(option); {
		case !ok:
			others = append(others, option)
		case attrs == nil:
			attrs = slices.Clip(more)
		default:
			attrs = append(attrs, more...)
		}
	}
	if len(others) == 0 {
		return attrs
	}
	if *config = trace.NewSpanStartConfig(others...); len(config.Attributes()) > 0 && len(attrs) > 0 {
		// An option of an unknown kind has attributes too, and their order matters.
		*config = trace.NewSpanStartConfig(options...)
	}
	if len(config.Attributes()) > 0 {
		return config.Attributes()
	}
	return attrs
}
