// This is a new user's first program. It sends one span to where
// OTEL_EXPORTER_OTLP_ENDPOINT says.
package main

import (
	"context"
	"log"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

func main() {
	rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient()))
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())

	ctx, span := otel.Tracer("shop").Start(context.Background(), "checkout")
	bridge.Mark(ctx, "paid")
	span.End()

	if err := rec.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}
