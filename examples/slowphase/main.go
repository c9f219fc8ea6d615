// Slowphase serves some searches, of which a few are slow for different reasons,
// and records them. The command then says which phase is to blame:
//
//	go run ./examples/slowphase
//	go run ./cmd/spanmark report --budget search=50ms --phase-wait 'wait for *' search.spanmark
//
// With -endpoint it also sends them to a Collector, which does the same for live
// traffic with the settings in collector.yaml.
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
	"sync"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

// troubles names the step that is slow in each search, if one is.
var troubles = []string{"", "load user", "", "", "shard 2", "", "load user", "", "rank", "", "load user", "shard 2"}

const quick, slow = time.Millisecond, 80 * time.Millisecond

func main() {
	path := flag.String("o", "search.spanmark", "the `file` for the recording")
	endpoint := flag.String("endpoint", "", "an OTLP/HTTP `URL` to send to, such as http://localhost:4318")
	flag.Parse()
	if err := run(context.Background(), *path, *endpoint, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, path, endpoint string, out io.Writer) error {
	options := []bridge.Option{bridge.WithResource(resource.NewSchemaless(semconv.ServiceName("shop")))}
	if endpoint != "" {
		url := strings.TrimSuffix(endpoint, "/") + "/v1/traces"
		options = append(options, bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithEndpointURL(url))))
	}
	rec, err := bridge.New(options...)
	if err != nil {
		return err
	}
	for _, trouble := range troubles {
		search(ctx, rec.TracerProvider().Tracer("search"), trouble)
	}
	if err := errors.Join(save(rec, path), rec.Shutdown(ctx)); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, `Ran %d searches. To see why some took over 50 ms:
  go run ./cmd/spanmark report --budget search=50ms --phase-wait 'wait for *' %[2]s
  go run ./cmd/spanmark show --budget search=50ms --phase-wait 'wait for *' --slowest 3 %[2]s
`, len(troubles), path)
	return err
}

// search needs nothing but ordinary spans: they are the phases.
func search(ctx context.Context, tracer trace.Tracer, trouble string) {
	step := func(ctx context.Context, name string) {
		_, span := tracer.Start(ctx, name)
		defer span.End()
		if name == trouble {
			time.Sleep(slow)
		}
		time.Sleep(quick)
	}
	ctx, span := tracer.Start(ctx, "search")
	defer span.End()

	step(ctx, "load user")

	waiting, wait := tracer.Start(ctx, "wait for shards")
	var shards sync.WaitGroup
	for shard := range 3 {
		shards.Go(func() { step(waiting, fmt.Sprint("shard ", shard)) })
	}
	shards.Wait()
	wait.End()

	step(ctx, "rank")
}

func save(rec *bridge.Recorder, path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(rec.Snapshot(f), f.Close())
}
