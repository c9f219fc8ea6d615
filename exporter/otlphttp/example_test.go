package otlphttp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

// The options are those of the official client. Without any, it follows the
// OTEL_EXPORTER_OTLP_* variables.
func ExampleNewClient() {
	backend := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(r.Method, r.URL, r.Header.Get("Content-Type"), r.Header.Get("Content-Encoding"))
	}))

	rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient(
		otlptracehttp.WithEndpointURL(backend.URL+"/v1/traces"),
		otlptracehttp.WithCompression(otlptracehttp.GzipCompression),
	)))
	if err != nil {
		log.Fatal(err)
	}
	ctx, span := rec.TracerProvider().Tracer("shop").Start(context.Background(), "checkout")
	span.End()

	if err := rec.Shutdown(ctx); err != nil { // This sends what is left.
		log.Print(err)
	}
	backend.Close()
	// Output: POST /v1/traces application/x-protobuf gzip
}
