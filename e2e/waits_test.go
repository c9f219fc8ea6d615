package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/bridge/goruntime"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/e2e/internal/program"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/testkit/recordingtest"
	"github.com/spanmark/spanmark/marker"
)

// The program takes no snapshot, and neither flushes nor stops.
func TestAKeptTraceHasItsWaitAndTheLocksHolderInJaeger(t *testing.T) {
	j := jaeger.Start(t)
	rec := recordingtest.NewRecorder(t,
		bridge.WithOTLP(otlphttp.NewClient(otlptracehttp.WithEndpointURL(j.URL()+"/v1/traces"))),
		bridge.WithSampler(sdktrace.NeverSample()),
		bridge.WithFlightMode(bridge.FlightMode{Slow: 300 * time.Millisecond}),
		bridge.WithLongSpans("GET /import"))
	defer goruntime.Start(rec).Stop()
	tracer := rec.TracerProvider().Tracer("test")

	var store sync.Mutex
	locked := make(chan string)
	go func() {
		_, span := tracer.Start(t.Context(), "GET /import")
		defer span.End()
		store.Lock()
		defer store.Unlock()
		locked <- span.SpanContext().TraceID().String()
		time.Sleep(time.Second)
	}()
	holderID := <-locked
	_, span := tracer.Start(t.Context(), "GET /item")
	store.Lock()
	defer store.Unlock()
	span.End()

	itemID := span.SpanContext().TraceID().String()
	waits := jaeger.Named("waiting for sync.Mutex", j.WaitTrace(itemID, 2))
	if len(waits) != 1 || !strings.Contains(waits[0].Tags.Get(marker.KeyStack), "waits_test.go") {
		t.Fatalf("Jaeger has the waits %+v", waits)
	}
	holder := jaeger.Named("GET /import", j.WaitTrace(holderID, 2))
	if len(holder) != 1 || holder[0].Tags.Get(marker.KeyKeptReason) != "holder" {
		t.Fatalf("Jaeger has the holder as %+v", holder)
	}

	shown := program.Spanmark(t, "show", "--span", "GET /item",
		j.Query+"/api/traces/"+itemID, j.Query+"/api/traces/"+holderID).Stdout
	if want := "released by GET /import (trace " + holderID[:4]; !strings.Contains(shown, want) {
		t.Errorf("what Jaeger has is shown without %q:\n%s", want, shown)
	}
}

func TestTheConvoyExampleNamesTheHolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "convoy.spanmark")
	program.Run(t, exec.Command(program.Build(t, "examples/convoy"), "-o", path))
	shown := program.Spanmark(t, "show", "--width", "200", "--span", "GET /item", "--slowest", "1", path).Stdout
	line := regexp.MustCompile(`\d+ms waiting for sync.Mutex at store.go:\d+, .*GET /import \(trace [0-9a-f]{4}`)
	if !line.MatchString(shown) {
		t.Errorf("want a line like %s:\n%s", line, shown)
	}
}
