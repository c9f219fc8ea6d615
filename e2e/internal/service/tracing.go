package main

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

// tracing has the flags that say how spans are recorded.
type tracing struct {
	kind   string
	ratio  float64
	flight bridge.FlightMode
}

// start returns a provider that exports OTLP over HTTP, and the function that shuts it down.
func (t *tracing) start(name string) (trace.TracerProvider, func(context.Context) error, error) {
	service, err := resource.Merge(resource.Default(), resource.NewSchemaless(attribute.String("service.name", name)))
	if err != nil {
		return nil, nil, err
	}
	// Not ParentBased: a caller on another SDK samples everything, and says so in its flag.
	sampler := sdktrace.TraceIDRatioBased(t.ratio)

	switch t.kind {
	case "spanmark":
		rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient()), bridge.WithResource(service),
			bridge.WithSampler(sampler), bridge.WithFlightMode(t.flight))
		if err != nil {
			return nil, nil, err
		}
		return rec.TracerProvider(), rec.Shutdown, nil
	case "sdk":
		exporter, err := otlptracehttp.New(context.Background())
		if err != nil {
			return nil, nil, err
		}
		provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service),
			sdktrace.WithSampler(sampler))
		return provider, provider.Shutdown, nil
	case "none":
		return noop.NewTracerProvider(), func(context.Context) error { return nil }, nil
	}
	return nil, nil, fmt.Errorf("-tracing: %q is none of spanmark, sdk and none", t.kind)
}
