// Package sdkspan gives recorded spans the form that the SDK's exporters and
// processors take.
package sdkspan

import (
	"context"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// Blank is a span of the SDK's own that has ended and holds nothing.
//
// The SDK's ReadOnlySpan has an unexported method, and may gain exported ones.
// A type that embeds a Blank has them all, and answers one that it does not know as
// an empty span would.
type Blank struct{ sdktrace.ReadOnlySpan }

// NewBlank returns a Blank.
var NewBlank = sync.OnceValue(func() Blank {
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sdktrace.AlwaysSample()))
	_, span := provider.Tracer("").Start(context.Background(), "")
	span.End()
	recorded, _ := span.(sdktrace.ReadOnlySpan) // The SDK hands its recording spans to processors as such.
	return Blank{recorded}
})

// Data is all that a span shows.
type Data struct {
	wire.Span
	// ParentContext is zero for a root.
	ParentContext trace.SpanContext
	Children      int
	Scope         instrumentation.Scope
	Resource      *resource.Resource
}

// Decode reads an OTLP Span message. OTLP does not hold the number of a span's
// children, nor its parent's trace flags and state: they are given as zero, and as
// the span's own.
func Decode(message []byte, scope instrumentation.Scope, res *resource.Resource) (Data, error) {
	span, err := wire.DecodeSpan(message)
	d := Data{Span: span, Scope: scope, Resource: res}
	if span.Parent.IsValid() || span.Context.IsRemote() {
		d.ParentContext = span.Context.WithSpanID(span.Parent)
	}
	d.Context = span.Context.WithRemote(false)
	return d, err
}

// SetFamily adds what a record knows of a span beyond its OTLP.
func (d *Data) SetFamily(children int, parentFlags trace.TraceFlags) {
	d.Children = children
	if d.ParentContext.HasSpanID() {
		d.ParentContext = d.ParentContext.WithTraceFlags(parentFlags)
	}
}

// DecodeResource reads the resource of a ResourceSpans.
func DecodeResource(resourceSpans []byte) (*resource.Resource, error) {
	r, err := wire.DecodeResource(resourceSpans)
	return resource.NewWithAttributes(r.SchemaURL, r.Attributes...), err
}

// DecodeScope reads the scope of a ScopeSpans.
func DecodeScope(scopeSpans []byte) (instrumentation.Scope, error) {
	s, err := wire.DecodeScope(scopeSpans)
	scope := instrumentation.Scope{Name: s.Name, Version: s.Version, SchemaURL: s.SchemaURL}
	if len(s.Attributes) > 0 {
		scope.Attributes = attribute.NewSet(s.Attributes...)
	}
	return scope, err
}

// ReadOnly returns a span that shows d. As with the SDK's, the slices that it
// returns are its own, so what one processor changes in them the next one sees.
func (d *Data) ReadOnly() sdktrace.ReadOnlySpan { return &snapshot{NewBlank(), d} }

type snapshot struct {
	Blank

	data *Data
}

func (s *snapshot) Name() string                                  { return s.data.Name }
func (s *snapshot) SpanContext() trace.SpanContext                { return s.data.Context }
func (s *snapshot) Parent() trace.SpanContext                     { return s.data.ParentContext }
func (s *snapshot) SpanKind() trace.SpanKind                      { return s.data.Kind }
func (s *snapshot) StartTime() time.Time                          { return s.data.Start }
func (s *snapshot) EndTime() time.Time                            { return s.data.End }
func (s *snapshot) Attributes() []attribute.KeyValue              { return s.data.Attributes }
func (s *snapshot) Links() []sdktrace.Link                        { return s.data.Links }
func (s *snapshot) Events() []sdktrace.Event                      { return s.data.Events }
func (s *snapshot) Status() sdktrace.Status                       { return s.data.Status }
func (s *snapshot) DroppedAttributes() int                        { return s.data.DroppedAttributes }
func (s *snapshot) DroppedLinks() int                             { return s.data.DroppedLinks }
func (s *snapshot) DroppedEvents() int                            { return s.data.DroppedEvents }
func (s *snapshot) ChildSpanCount() int                           { return s.data.Children }
func (s *snapshot) Resource() *resource.Resource                  { return s.data.Resource }
func (s *snapshot) InstrumentationScope() instrumentation.Scope   { return s.data.Scope }
func (s *snapshot) InstrumentationLibrary() instrumentation.Scope { return s.data.Scope }
