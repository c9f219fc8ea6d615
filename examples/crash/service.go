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
	"github.com/spanmark/spanmark/marker"
)

type lockFields struct {
	Account string `marker:"account,label"`
}

var lockWait = bridge.Define[lockFields]("lock account", marker.Lock)

type account struct {
	sync.Mutex
	name string
}

// serve never returns, and never calls Shutdown.
func serve(ctx context.Context, dir string) error {
	bank := resource.NewSchemaless(semconv.ServiceName("bank"))
	rec, err := bridge.New(bridge.WithDir(dir), bridge.WithResource(bank))
	if err != nil {
		return err
	}
	otel.SetTracerProvider(rec.TracerProvider())

	checking, savings := &account{name: "checking"}, &account{name: "savings"}
	for i, pair := range [][2]*account{{checking, savings}, {savings, checking}, {savings, savings}} {
		fmt.Printf("transfer %d: from %s to %s\n", i+1, pair[0].name, pair[1].name)
		transfer(ctx, pair[0], pair[1])
	}
	return nil
}

// transfer has a bug: it locks an account twice if that is at both ends.
func transfer(ctx context.Context, from, to *account) {
	accounts := trace.WithAttributes(attribute.String("from", from.name), attribute.String("to", to.name))
	ctx, span := otel.Tracer("bank").Start(ctx, "transfer", accounts)
	defer span.End()
	for _, a := range []*account{from, to} {
		waiting := lockWait.Begin(ctx, lockFields{a.name}, bridge.StackHere())
		a.Lock()
		waiting.End()
		defer a.Unlock()
	}
	defer bridge.Begin(ctx, "write ledger").End()
	time.Sleep(5 * time.Millisecond)
}
