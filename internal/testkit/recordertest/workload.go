package recordertest

import (
	"context"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/bridge"
)

// A Provider is what the SDK's tracer provider and a recorder's have in common.
type Provider interface {
	trace.TracerProvider
	ForceFlush(context.Context) error
}

// DefaultSized returns a recorder with a buffer of the default size, which lasts as long as the benchmark.
func DefaultSized(b *testing.B, options ...bridge.Option) *bridge.Recorder {
	rec, err := bridge.New(options...)
	must(b, err)
	b.Cleanup(func() { _ = rec.Shutdown(context.Background()) })
	return rec
}

// FullSpans makes n spans with four attributes and an event each.
func FullSpans(ctx context.Context, tracer trace.Tracer, n int) {
	for i := range n {
		_, span := tracer.Start(ctx, "query", trace.WithAttributes(
			attribute.String("db.query.text", "SELECT count FROM stock WHERE item = ?"),
			attribute.String("db.collection.name", "stock"),
			attribute.Int("db.response.returned_rows", i),
			attribute.Int64("db.response.size", 4096),
		))
		span.AddEvent("connected")
		span.End()
	}
}
