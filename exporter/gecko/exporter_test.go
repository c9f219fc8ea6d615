package gecko_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/spanprofile"
	"github.com/spanmark/spanmark/internal/testkit/formattest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// otlpClient keeps what the official OTLP exporter would send.
type otlpClient struct{ batches []ptrace.Traces }

func (*otlpClient) Start(context.Context) error { return nil }
func (*otlpClient) Stop(context.Context) error  { return nil }

func (c *otlpClient) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) error {
	data, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	td, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data)
	c.batches = append(c.batches, td)
	return err
}

func TestTheProfileHoldsWhatOTLPWouldSend(t *testing.T) {
	path, client := filepath.Join(t.TempDir(), "p.json"), &otlpClient{}
	limits := sdktrace.NewSpanLimits()
	limits.AttributeCountLimit, limits.EventCountLimit = 2, 1
	provider := sdktrace.NewTracerProvider(sdktrace.WithRawSpanLimits(limits),
		sdktrace.WithBatcher(gecko.NewSpanExporter(path, gecko.WithoutCompression())),
		sdktrace.WithSyncer(otlptrace.NewUnstarted(client)))
	state, _ := trace.ParseTraceState("k=v")
	remote := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: 1, TraceState: state, Remote: true,
	})
	ctx, root := provider.Tracer("server", trace.WithInstrumentationVersion("1")).Start(
		trace.ContextWithSpanContext(t.Context(), remote), "root", trace.WithSpanKind(trace.SpanKindServer))
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			tracer := provider.Tracer("worker", trace.WithInstrumentationAttributes(attribute.Int("half", i%2)))
			_, s := tracer.Start(ctx, "task",
				trace.WithLinks(trace.Link{
					SpanContext: remote, Attributes: []attribute.KeyValue{attribute.Bool("b", true)},
				}))
			s.SetAttributes(
				attribute.Float64("f", 2),
				attribute.StringSlice("s", []string{"x"}),
				attribute.Int("dropped", i),
			)
			s.AddEvent("dropped")
			s.RecordError(errors.New("broken"))
			s.SetStatus(codes.Error, "broken")
			s.End()
		})
	}
	wg.Wait()
	root.SetStatus(codes.Ok, "")
	root.End()
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}

	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	var got formattest.Sink
	if err := spanprofile.Read(f, format.DefaultOptions(), &got); err != nil {
		t.Fatal(err)
	}
	want := tracegen.Canonical(t, client.batches...)
	if diff := cmp.Diff(want, tracegen.Canonical(t, got.Batches...)); diff != "" || len(want) != 9 {
		t.Error(len(want), diff)
	}
}

func TestShutdownSaysWhatIsLost(t *testing.T) {
	e := gecko.NewSpanExporter(filepath.Join(t.TempDir(), "missing", "p.json.gz"))
	if err := e.Shutdown(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("writing to a missing folder: %v", err)
	}
	if err := e.Shutdown(t.Context()); err != nil {
		t.Errorf("a second Shutdown: %v", err)
	}
	if e.ExportSpans(t.Context(), nil) == nil {
		t.Error("an export after Shutdown gave no error")
	}
}
