package otlpgrpc_test

import (
	"context"
	"log"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlpgrpc"
)

// The options are those of the official client. Without any, it follows the
// OTEL_EXPORTER_OTLP_* variables.
func ExampleNewClient() {
	client := otlpgrpc.NewClient(otlptracegrpc.WithEndpoint("localhost:4317"), otlptracegrpc.WithInsecure())
	rec, err := bridge.New(bridge.WithOTLP(client))
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())

	ctx, span := otel.Tracer("shop").Start(context.Background(), "checkout")
	span.End()

	if err := rec.Shutdown(ctx); err != nil { // This sends what is left.
		log.Fatal(err)
	}
}
