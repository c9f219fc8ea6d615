package bridge_test

import (
	"context"
	"log"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

// The backend gets one trace in a hundred, and every slow or failed one with the parts of all services.
func ExampleWithKeepEndpoint() {
	rec, err := bridge.New(
		bridge.WithOTLP(otlphttp.NewClient()),
		bridge.WithSampler(sdktrace.TraceIDRatioBased(0.01)),
		bridge.WithFlightMode(bridge.FlightMode{Slow: time.Second, PerSecond: 5}),
		bridge.WithKeepEndpoint("http://localhost:4319"),
	)
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
	defer func() { _ = rec.Shutdown(context.Background()) }()
}

// This keeps the slowest hundredth of each kind of request, and the requests on the gold plan.
func ExampleFlightMode_rule() {
	mode := bridge.FlightMode{
		Percentile: 99,
		Rule: func(s sdktrace.ReadOnlySpan) bool {
			return slices.Contains(s.Attributes(), attribute.String("plan", "gold"))
		},
	}
	rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient()), bridge.WithFlightMode(mode))
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
	defer func() { _ = rec.Shutdown(context.Background()) }()
}
