// Command gcpause shows requests that lose their time to the garbage collector.
//
//	go run ./examples/gcpause
//	spanmark report gcpause.spanmark --budget 'GET /thumbnail=2ms'
//	spanmark view gcpause.spanmark
//
// A large cache of small objects makes each collection long. Requests allocate
// faster than it marks, so the runtime makes them assist.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"runtime"
	"time"

	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/goruntime"
)

type entry struct {
	older *entry
	key   [3]int
}

func thumbnail() {
	for range 4 {
		pixels := make([]byte, 1<<20)
		runtime.KeepAlive(pixels)
	}
}

func main() {
	path := flag.String("o", "gcpause.spanmark", "write a snapshot to this `file`")
	flag.Parse()
	if err := run(*path); err != nil {
		log.Fatal(err)
	}
	log.Print("wrote ", *path)
}

func run(path string) (err error) {
	var cache *entry
	for i := range 1_000_000 {
		cache = &entry{cache, [3]int{i}}
	}
	defer runtime.KeepAlive(cache)

	rec, err := bridge.New(bridge.WithResource(resource.NewSchemaless(semconv.ServiceName("gallery"))))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rec.Shutdown(context.Background())) }()
	defer goruntime.Start(rec, goruntime.WithPeriod(10*time.Millisecond)).Stop()

	tracer := rec.TracerProvider().Tracer("gallery")
	for range 200 {
		_, span := tracer.Start(context.Background(), "GET /thumbnail")
		thumbnail()
		span.End()
	}

	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(rec.Snapshot(file), file.Close())
}
