//go:build purego

package spanoption

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

func attributesIn(trace.SpanStartOption) ([]attribute.KeyValue, bool) { return nil, false }

func apply(trace.SpanStartOption, *trace.SpanConfig) bool { return false }
