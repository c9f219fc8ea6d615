// Package sdkspan gives recorded spans the form that the SDK's exporters and
// processors take.
package sdkspan

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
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

// DecodeOrigin reads a resource and a scope, as far as it can.
func DecodeOrigin(encoded wire.Origin) *Origin {
	res, _ := DecodeResource([]byte(encoded.Resource))
	scope, _ := DecodeScope([]byte(encoded.Scope))
	return &Origin{Scope: scope, Resource: res}
}

// FamilyOf returns the family of a recorded span.
func FamilyOf(s record.Span) Family {
	return Family{Children: uint32(s.Children()), ParentFlags: s.ParentFlags(), IsKnown: true}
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
