package bridge_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/marker"
)

//nolint:errcheck // As short as in the README.
func Example() {
	ctx := context.Background()

	rec, err := bridge.New(bridge.WithOTLP(otlphttp.NewClient()))
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
	defer rec.Shutdown(ctx)

	_, span := otel.Tracer("shop").Start(ctx, "checkout")
	span.End()
}

func ExampleDefine() {
	ctx, exporter := context.Background(), tracetest.NewInMemoryExporter()
	rec, _ := bridge.New(bridge.WithSpanExporter(exporter))
	defer func() { _ = rec.Shutdown(ctx) }()

	type Query struct {
		Text string        `marker:"db.query.text,label"`
		Rows int           `marker:"db.response.returned_rows"`
		Wait time.Duration `marker:"pool.wait"`
	}
	var query = bridge.Define[Query]("query", marker.Database)

	q := query.Begin(ctx, Query{Text: "SELECT 1"}) // an interval, without allocation
	bridge.Mark(ctx, "first row")                  // an instant, which becomes its event
	q.EndWith(Query{Rows: 3})

	_ = rec.ForceFlush(ctx)
	for _, s := range exporter.GetSpans() {
		fmt.Println(s.Name, s.Events[0].Name)
	}
	// Output: query first row
}

func ExampleMark() {
	ctx, queued := context.Background(), time.Now()

	bridge.Mark(ctx, "wait for a worker", bridge.Since(queued), bridge.In(marker.Queue), bridge.StackHere())

	bridge.Mark(ctx, "upload", bridge.AsStart(), bridge.Key("photo 7"))
	bridge.Mark(ctx, "upload", bridge.AsEnd(), bridge.Key("photo 7")) // on any goroutine

	bridge.Counter.Instant(ctx, bridge.Sample{Value: 12}, bridge.Named("queue length"))
}

func ExampleNewEntity() {
	ctx := context.Background()

	type Borrow struct {
		Pool bridge.Entity `marker:"pool"`
	}
	var borrow = bridge.Define[Borrow]("borrow", marker.Database)

	tenant := bridge.NewEntity("tenant", "acme")
	defer tenant.Release()
	pool := tenant.NewChild("connection pool", "replica")
	defer pool.Release()
	borrow.Instant(ctx, Borrow{Pool: pool})
}

func ExampleWithDir() {
	rec, err := bridge.New(
		bridge.WithOTLP(otlphttp.NewClient()),
		bridge.WithDir("/var/lib/shop/spanmark"),
		bridge.WithSnapshotOnHang(30*time.Second, "/var/lib/shop/spanmark"),
	)
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
}

func ExampleWithFlightMode() {
	rec, err := bridge.New(
		bridge.WithOTLP(otlphttp.NewClient()),
		bridge.WithSampler(sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.01))),
		bridge.WithFlightMode(bridge.FlightMode{Slow: time.Second, PerSecond: 5}),
	)
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
}

func ExampleRecorder_Snapshot() {
	rec, _ := bridge.New()
	f, err := os.Create("now.spanmark")
	if err != nil {
		log.Fatal(err)
	}
	if err := rec.Snapshot(f); err != nil {
		log.Fatal(err)
	}
	if err := f.Close(); err != nil {
		log.Fatal(err)
	}
}

func ExampleWithRedaction() {
	rec, err := bridge.New(
		bridge.WithOTLP(otlphttp.NewClient()),
		bridge.WithDir("/var/lib/shop/spanmark"), // the next run sends what this one could not
		bridge.WithRedaction("*password*"),       // these values are never stored
	)
	if err != nil {
		log.Fatal(err)
	}
	otel.SetTracerProvider(rec.TracerProvider())
}

func ExampleNewLogHandler() {
	ctx := context.Background()

	own := slog.NewJSONHandler(os.Stderr, nil)
	slog.SetDefault(slog.New(bridge.NewLogHandler(own, nil)))

	slog.DebugContext(ctx, "cache miss", "key", "cart:7") // only recorded
	slog.WarnContext(ctx, "retrying", "attempt", 2)       // also printed, and exported with the span
}

func ExampleRecorder_SpanProcessor() {
	ctx, res, exporter := context.Background(), resource.Default(), tracetest.NewInMemoryExporter()

	rec, err := bridge.New(bridge.WithResource(res), bridge.WithDir("/var/lib/shop/spanmark"))
	if err != nil {
		log.Fatal(err)
	}
	provider := sdktrace.NewTracerProvider(
		sdktrace.WithResource(res),
		sdktrace.WithBatcher(exporter),
		sdktrace.WithSpanProcessor(rec.SpanProcessor()), // after any that hides values
	)
	otel.SetTracerProvider(provider)

	_ = provider.Shutdown(ctx) // This shuts the recorder down too.
}
