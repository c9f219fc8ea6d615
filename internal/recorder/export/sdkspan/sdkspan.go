// Package sdkspan gives recorded spans the form that the SDK's exporters and
// processors take.
package sdkspan

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// Scope converts the scope of a ScopeSpans.
func Scope(ss ptrace.ScopeSpans) instrumentation.Scope {
	scope := instrumentation.Scope{Name: ss.Scope().Name(), Version: ss.Scope().Version(), SchemaURL: ss.SchemaUrl()}
	if attrs := attributes(ss.Scope().Attributes()); len(attrs) > 0 {
		scope.Attributes = attribute.NewSet(attrs...)
	}
	return scope
}

// ScopeAttributes returns those of an encoded ScopeSpans, or none if it is damaged.
func ScopeAttributes(scopeSpans []byte) attribute.Set {
	td, err := record.Traces(wire.AppendBytes(nil, wire.GroupItem, scopeSpans))
	if err != nil {
		return attribute.Set{}
	}
	return Scope(td.ResourceSpans().At(0).ScopeSpans().At(0)).Attributes
}

// Stub converts a span. OTLP does not hold the number of its children, nor its
// parent's trace flags and state: those are given as zero, and as its own.
func Stub(s ptrace.Span, scope instrumentation.Scope, res *resource.Resource) tracetest.SpanStub {
	own := spanContext(s.TraceID(), s.SpanID(), s.Flags(), s.TraceState())
	stub := tracetest.SpanStub{
		Name: s.Name(), SpanContext: own.WithRemote(false), SpanKind: trace.ValidateSpanKind(trace.SpanKind(s.Kind())),
		StartTime: unix(s.StartTimestamp()), EndTime: unix(s.EndTimestamp()), Attributes: attributes(s.Attributes()),
		DroppedAttributes: int(s.DroppedAttributesCount()), DroppedEvents: int(s.DroppedEventsCount()), DroppedLinks: int(s.DroppedLinksCount()),
		Resource: res, InstrumentationScope: scope,
	}
	if !s.ParentSpanID().IsEmpty() || own.IsRemote() {
		stub.Parent = own.WithSpanID(trace.SpanID(s.ParentSpanID()))
	}
	switch s.Status().Code() {
	case ptrace.StatusCodeOk:
		stub.Status.Code = codes.Ok
	case ptrace.StatusCodeError:
		stub.Status = sdktrace.Status{Code: codes.Error, Description: s.Status().Message()}
	case ptrace.StatusCodeUnset:
	}
	for _, e := range s.Events().All() {
		stub.Events = append(stub.Events, sdktrace.Event{
			Name: e.Name(), Time: unix(e.Timestamp()), Attributes: attributes(e.Attributes()), DroppedAttributeCount: int(e.DroppedAttributesCount()),
		})
	}
	for _, l := range s.Links().All() {
		stub.Links = append(stub.Links, sdktrace.Link{
			SpanContext: spanContext(l.TraceID(), l.SpanID(), l.Flags(), l.TraceState()),
			Attributes:  attributes(l.Attributes()), DroppedAttributeCount: int(l.DroppedAttributesCount()),
		})
	}
	return stub
}

func unix(t pcommon.Timestamp) time.Time { return time.Unix(0, int64(t)) }

func spanContext(traceID pcommon.TraceID, spanID pcommon.SpanID, flags uint32, state pcommon.TraceState) trace.SpanContext {
	parsed, _ := trace.ParseTraceState(state.AsRaw()) // It was written from a valid one.
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(traceID), SpanID: trace.SpanID(spanID), TraceFlags: trace.TraceFlags(flags), TraceState: parsed,
		Remote: flags&uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK) != 0,
	})
}

// attributes gives an array whose items have one simple type the slice type for
// that, as exporters expect.
func attributes(m pcommon.Map) []attribute.KeyValue {
	attrs := attrconv.Append(nil, m)
	for i, kv := range attrs {
		if kv.Value.Type() == attribute.SLICE {
			attrs[i].Value = typed(kv.Value)
		}
	}
	return attrs
}

func typed(v attribute.Value) attribute.Value {
	items := v.AsSlice()
	if len(items) == 0 {
		return attribute.StringSliceValue(nil)
	}
	if slices.ContainsFunc(items, func(item attribute.Value) bool { return item.Type() != items[0].Type() }) {
		return v
	}
	switch items[0].Type() {
	case attribute.BOOL:
		return attribute.BoolSliceValue(each(items, attribute.Value.AsBool))
	case attribute.INT64:
		return attribute.Int64SliceValue(each(items, attribute.Value.AsInt64))
	case attribute.FLOAT64:
		return attribute.Float64SliceValue(each(items, attribute.Value.AsFloat64))
	case attribute.STRING:
		return attribute.StringSliceValue(each(items, attribute.Value.AsString))
	default:
		return v
	}
}

func each[T any](items []attribute.Value, as func(attribute.Value) T) []T {
	out := make([]T, len(items))
	for i, item := range items {
		out[i] = as(item)
	}
	return out
}
