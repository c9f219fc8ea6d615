// Command functrace shows the functions inside a slow handler.
//
//	go run ./examples/functrace
//	spanmark report functrace.spanmark
//
// With -endpoint http://localhost:4318 the trace also goes to Jaeger. The lines
// that define and enter functions are what "spanmark instrument" would add.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/functrace"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

var (
	handleFunc = functrace.Define("handleCart")
	priceFunc  = functrace.Define("priceItem")
	rateFunc   = functrace.Define("fetchRate")
	roundFunc  = functrace.Define("round")
)

func handleCart(ctx context.Context, cents []float64) (total int) {
	defer functrace.Bind(ctx).Unbind()
	defer handleFunc.Enter().Leave()
	for _, price := range cents {
		total += priceItem(price)
	}
	return total
}

// priceItem is why the handler is slow: it asks for the same rate each time.
func priceItem(cents float64) int {
	defer priceFunc.Enter().Leave()
	return round(cents * fetchRate())
}

func fetchRate() float64 {
	defer rateFunc.Enter().Leave()
	time.Sleep(10 * time.Millisecond)
	return 1.08
}

// round is too quick to be recorded call by call, but is in the totals.
func round(cents float64) int {
	defer roundFunc.Enter().Leave()
	return int(cents + 0.5)
}

func main() {
	path := flag.String("o", "functrace.spanmark", "write a snapshot to this `file`")
	endpoint := flag.String("endpoint", "", "also export to this OTLP/HTTP `URL`")
	flag.Parse()
	if err := run(os.Stdout, *path, *endpoint); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, path, endpoint string) (err error) {
	options := []bridge.Option{bridge.WithResource(resource.NewSchemaless(semconv.ServiceName("cart")))}
	if endpoint != "" {
		url := strings.TrimSuffix(endpoint, "/") + "/v1/traces"
		options = append(options, bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithEndpointURL(url))))
	}
	rec, err := bridge.New(options...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rec.Shutdown(context.Background())) }()
	functrace.Start(rec)

	ctx, span := rec.TracerProvider().Tracer("cart").Start(context.Background(), "GET /cart")
	handleCart(ctx, []float64{499, 1250, 75})
	span.End()

	for _, f := range functrace.Functions() {
		_, _ = fmt.Fprintf(out, "%-12s calls %d  self %-12v total %v\n", f.Name, f.Calls, f.Self, f.Total)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(rec.Snapshot(file), file.Close())
}
