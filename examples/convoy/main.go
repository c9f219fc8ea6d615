// Convoy runs a shop in which one import holds a lock, and lookups queue behind it. It writes
// a recording, in which each slow lookup says what it waited for and who had it:
//
//	go run ./examples/convoy
//	go run ./cmd/spanmark show --span 'GET /item' --slowest 1 convoy.spanmark
//
// A service would export instead, and with flight mode its slow traces get the same.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/goruntime"
)

func main() {
	path := flag.String("o", "convoy.spanmark", "the `file` for the recording")
	flag.Parse()
	if err := run(*path); err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrote", *path)
}

func run(path string) error {
	rec, err := bridge.New(bridge.WithResource(resource.NewSchemaless(attribute.String("service.name", "shop"))))
	if err != nil {
		return err
	}
	defer goruntime.Start(rec, goruntime.WithCPUSamples()).Stop()

	serve(rec.TracerProvider().Tracer("shop"))

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(rec.Snapshot(file), file.Close())
}

// serve handles a lookup every 20 ms, and one import among them.
func serve(tracer trace.Tracer) {
	var requests sync.WaitGroup
	handle := func(name string, work func()) {
		requests.Go(func() {
			_, span := tracer.Start(context.Background(), name, trace.WithSpanKind(trace.SpanKindServer))
			defer span.End()
			work()
		})
	}
	s := newStore()
	for i := range 40 {
		if i == 5 {
			handle("GET /import", s.importPrices)
		} else {
			handle("GET /item", func() { s.price(i) })
		}
		time.Sleep(20 * time.Millisecond)
	}
	requests.Wait()
}
