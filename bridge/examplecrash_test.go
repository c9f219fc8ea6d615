package bridge_test

import (
	"log"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

func ExampleWithCrashReport() {
	rec, err := bridge.New(
		bridge.WithOTLP(otlphttp.NewClient()),
		bridge.WithDir("/var/lib/shop/spanmark"),
		bridge.WithCrashReport(),
		bridge.WithSnapshotOnHang(30*time.Second, "/var/lib/shop/spanmark"),
		bridge.WithLongSpans("*/Watch"),
	)
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
}
