package spanoption

import (
	"slices"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

type wrapped struct{ trace.SpanStartOption }

func TestReadsWhatPackageTraceReads(t *testing.T) {
	roomy := append(make([]attribute.KeyValue, 0, 4), attribute.Int("a", 1))
	a := trace.WithAttributes(roomy...)
	b := trace.WithAttributes(attribute.Int("b", 2))
	hidden := wrapped{trace.WithAttributes(attribute.Int("c", 3))}
	kind := trace.WithSpanKind(trace.SpanKindServer)
	for i, options := range [][]trace.SpanStartOption{
		{a}, {kind}, {a, kind, b}, {hidden}, {a, hidden, b}, {trace.WithAttributes(), b},
	} {
		var config trace.SpanConfig
		got, want := Start(&config, options), trace.NewSpanStartConfig(options...)
		if !slices.Equal(got, want.Attributes()) || config.SpanKind() != want.SpanKind() || roomy[:2][1].Valid() {
			t.Errorf("case %d: got %v and %v; the caller's slice has %v", i, got, config.SpanKind(), roomy[:2])
		}
	}
}

func BenchmarkStart(b *testing.B) {
	options := []trace.SpanStartOption{trace.WithAttributes(make([]attribute.KeyValue, 4)...)}
	b.Run("here", func(b *testing.B) {
		for b.Loop() {
			Start(new(trace.SpanConfig), options)
		}
	})
	b.Run("package trace", func(b *testing.B) {
		for b.Loop() {
			trace.NewSpanStartConfig(options...)
		}
	})
}
