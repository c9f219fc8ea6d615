package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/e2e/internal/jaeger"
	"github.com/spanmark/spanmark/exporter/otlpgrpc"
	"github.com/spanmark/spanmark/exporter/otlphttp"
)

// recordRequest returns how many spans its spans and intervals make.
func recordRequest(ctx context.Context, rec *bridge.Recorder) int {
	tracer := rec.TracerProvider().Tracer("shop")
	ctx, root := tracer.Start(ctx, "request")
	defer root.End()
	for range 24 {
		_, child := tracer.Start(ctx, "query")
		child.End()
	}
	for range 25 {
		bridge.Begin(ctx, "step").End()
	}
	return 50
}

func TestJaegerHasEverySpanOnceAfterAMinutesOutage(t *testing.T) {
	t.Parallel()
	j := jaeger.Start(t)
	var recorders []*bridge.Recorder
	for service, client := range map[string]otlptrace.Client{
		"http": otlphttp.NewClient(otlptracehttp.WithEndpoint(j.HTTP), otlptracehttp.WithInsecure()),
		"grpc": otlpgrpc.NewClient(otlptracegrpc.WithEndpoint(j.GRPC), otlptracegrpc.WithInsecure()),
	} {
		named := resource.NewSchemaless(attribute.String("service.name", service))
		rec, err := bridge.New(bridge.WithOTLP(client), bridge.WithResource(named))
		if err != nil {
			t.Fatal(err)
		}
		recorders = append(recorders, rec)
	}

	// load gives each recorder 250 spans and as many intervals a second.
	made := 0
	load := func(d time.Duration) {
		for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			for _, rec := range recorders {
				made += recordRequest(t.Context(), rec)
			}
		}
	}
	each := func(do func(*bridge.Recorder) error) {
		for _, rec := range recorders {
			if err := do(rec); err != nil {
				t.Fatal(err)
			}
		}
	}

	load(2 * time.Second)
	each(func(rec *bridge.Recorder) error { return rec.ForceFlush(t.Context()) })
	before := j.WaitSpans(made)
	j.Stop()
	load(time.Minute)
	j.Restart()
	load(2 * time.Second)
	each(func(rec *bridge.Recorder) error { return rec.Shutdown(t.Context()) })

	spans := jaeger.Spans(append(before, j.WaitSpans(made-len(jaeger.Spans(before...)))...)...)
	ids := map[string]bool{}
	for _, s := range spans {
		ids[s.TraceID+s.SpanID] = true
	}
	if len(spans) != made || len(ids) != made {
		t.Errorf("Jaeger has had %d spans with %d ids, want %d", len(spans), len(ids), made)
	}
	each(func(rec *bridge.Recorder) error {
		if s := rec.Stats(); s.Spans.Lost()+s.Markers.Lost() > 0 {
			return fmt.Errorf("a recorder has lost some: %+v", s)
		}
		return nil
	})
}
