// Doomed records to the folder that its argument or else SPANMARK_DIR names, delivers some
// spans, leaves others undelivered or open, and then waits to be killed.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

func main() {
	options := []bridge.Option{bridge.WithOTLP(otlphttp.NewClient()), bridge.WithExportInterval(time.Hour)}
	if len(os.Args) > 1 {
		options = append(options, bridge.WithDir(os.Args[1]))
	}
	rec, err := bridge.New(options...)
	if err != nil {
		log.Fatal(err)
	}
	tracer := rec.TracerProvider().Tracer("doomed")
	serve := func(name string, times int) {
		for range times {
			ctx, span := tracer.Start(context.Background(), name)
			bridge.Begin(ctx, name+" query").End()
			span.End()
		}
	}

	serve("delivered", 50)
	if err := rec.ForceFlush(context.Background()); err != nil {
		log.Fatal(err)
	}
	serve("undelivered", 20)
	ctx, _ := tracer.Start(context.Background(), "hung")
	bridge.Begin(ctx, "hung query")

	fmt.Println("waiting")
	time.Sleep(time.Hour)
}
