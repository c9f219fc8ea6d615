package gecko_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/collector/pdata/ptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/spanmark/spanmark/exporter/gecko"
)

func ExampleNewSpanExporter() {
	ctx := context.Background()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(gecko.NewSpanExporter("trace.json.gz")))

	_, span := provider.Tracer("shop").Start(ctx, "checkout")
	span.End()

	if err := provider.Shutdown(ctx); err != nil { // This writes the file.
		log.Fatal(err)
	}
}

func ExampleBuilder() {
	td := ptrace.NewTraces()
	span := td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetName("login")
	span.Attributes().PutStr("user.email", "someone@example.com")

	b := gecko.NewBuilder(gecko.WithRedaction("user.*"), gecko.WithoutCompression())
	b.Add(td)
	var profile bytes.Buffer
	if _, err := b.WriteTo(&profile); err != nil {
		log.Fatal(err)
	}
	fmt.Println(bytes.Contains(profile.Bytes(), []byte(`["user.email","REDACTED"]`)))
	// Output: true
}
