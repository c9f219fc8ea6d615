package spanoption

import (
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

type wrapped struct{ trace.SpanStartOption }

func TestReadsWhatPackageTraceReads(t *testing.T) {
	a := trace.WithAttributes(attribute.Int("a", 1))
	b := trace.WithAttributes(attribute.Int("b", 2))
	hidden := wrapped{trace.WithAttributes(attribute.Int("c", 3))}
	kind := trace.WithSpanKind(trace.SpanKindServer)
	root, link := trace.WithNewRoot(), trace.WithLinks(trace.Link{}, trace.Link{})
	at := trace.WithTimestamp(time.Unix(7, 0))
	for i, options := range [][]trace.SpanStartOption{
		{a}, {kind}, {a, kind, b}, {hidden}, {a, hidden, b}, {trace.WithAttributes(), b},
		{}, {link, a, root, link}, {link, kind, a, at, link},
	} {
		for _, needsCopy := range []bool{false, true} {
			var start Start
			start.Read(options, needsCopy)
			got, want := slices.Concat(slices.Collect(start.Attributes)...), trace.NewSpanStartConfig(options...)
			isWhole := !needsCopy || slices.Equal(start.Config.Attributes(), got)
			isRestSame := start.Config.SpanKind() == want.SpanKind() && start.Config.NewRoot() == want.NewRoot() &&
				len(start.Config.Links()) == len(want.Links()) && start.Config.Timestamp().Equal(want.Timestamp())
			if !slices.Equal(got, want.Attributes()) || !isRestSame || !isWhole {
				t.Errorf("case %d: got %v and %+v", i, got, start.Config)
			}
		}
	}
}

func BenchmarkStart(b *testing.B) {
	options := []trace.SpanStartOption{
		trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(make([]attribute.KeyValue, 4)...),
	}
	b.Run("here", func(b *testing.B) {
		for b.Loop() {
			new(Start).Read(options, false)
		}
	})
	b.Run("package trace", func(b *testing.B) {
		for b.Loop() {
			trace.NewSpanStartConfig(options...)
		}
	})
}
