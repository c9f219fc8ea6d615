package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
)

// ledger is held by one transfer at a time.
var ledger sync.Mutex

// audit takes the large transfers. The bug is that nobody reads from it.
var audit = make(chan int)

// serve never returns, and never calls Shutdown.
func serve(ctx context.Context, dir string) error {
	rec, err := bridge.New(
		bridge.WithResource(resource.NewSchemaless(semconv.ServiceName("bank"))),
		bridge.WithDir(dir),
		bridge.WithCrashReport(),
		bridge.WithSnapshotOnHang(500*time.Millisecond, dir),
	)
	if err != nil {
		return err
	}
	otel.SetTracerProvider(rec.TracerProvider())

	for _, amount := range []int{20, 35} {
		transfer(ctx, amount)
	}
	go transfer(ctx, 50_000)
	time.Sleep(50 * time.Millisecond)
	for amount := range 60 {
		go transfer(ctx, 1+amount)
	}
	select {}
}

func transfer(ctx context.Context, amount int) {
	ctx, span := otel.Tracer("bank").Start(ctx, "transfer", trace.WithAttributes(attribute.Int("amount", amount)))
	defer span.End()
	writeLedger(ctx, amount)
	fmt.Println("transferred", amount)
}

func writeLedger(ctx context.Context, amount int) {
	_, span := otel.Tracer("bank").Start(ctx, "write ledger")
	defer span.End()
	ledger.Lock()
	defer ledger.Unlock()
	if amount > 10_000 {
		audit <- amount
	}
	time.Sleep(5 * time.Millisecond)
}
