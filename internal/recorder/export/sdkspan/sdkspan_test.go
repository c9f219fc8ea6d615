package sdkspan_test

import (
	"context"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/export/sdkspan"
)

// lastScope is an OTLP client that keeps the last scope that it was given.
type lastScope struct{ *tracepb.ScopeSpans }

func (*lastScope) Start(context.Context) error { return nil }
func (*lastScope) Stop(context.Context) error  { return nil }

func (c *lastScope) UploadTraces(_ context.Context, rs []*tracepb.ResourceSpans) error {
	c.ScopeSpans = rs[0].GetScopeSpans()[0]
	return nil
}

func marshal(t *testing.T, m proto.Message) []byte {
	encoded, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

// sdkSpan returns a span with some of everything, as the SDK shows it and as it sends it.
func sdkSpan() (sdktrace.ReadOnlySpan, *tracepb.ScopeSpans) {
	var sent lastScope
	shown := tracetest.NewSpanRecorder()
	limits := sdktrace.NewSpanLimits()
	limits.EventCountLimit, limits.AttributePerEventCountLimit = 1, 1
	provider := sdktrace.NewTracerProvider(sdktrace.WithRawSpanLimits(limits),
		sdktrace.WithSpanProcessor(shown), sdktrace.WithSyncer(otlptrace.NewUnstarted(&sent)))
	tracer := provider.Tracer("shop", trace.WithInstrumentationVersion("1"), trace.WithSchemaURL("https://example.com"),
		trace.WithInstrumentationAttributes(attribute.Int("shard", 2)))

	state, _ := trace.ParseTraceState("a=b")
	parent := trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled,
		TraceState: state, Remote: true,
	})
	link := trace.Link{SpanContext: parent, Attributes: []attribute.KeyValue{attribute.Bool("late", true)}}
	_, span := tracer.Start(trace.ContextWithSpanContext(context.Background(), parent), "checkout",
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(time.Unix(5, 1)),
		trace.WithLinks(link))
	span.SetAttributes(
		attribute.String("text", "é"), attribute.Int("int", -1), attribute.Float64("float", 0.5),
		attribute.StringSlice("texts", []string{"a"}), attribute.IntSlice("ints", []int{1}),
		attribute.BoolSlice("bools", []bool{false}), attribute.Float64Slice("floats", []float64{1}),
		attribute.ByteSlice("bytes", []byte{0}),
		attribute.KeyValue{Key: "mixed", Value: attribute.SliceValue(attribute.IntValue(1), attribute.StringValue(""))},
		attribute.KeyValue{Key: "map", Value: attribute.MapValue(attribute.Int("n", 0))},
	)
	for range 2 {
		two := trace.WithAttributes(attribute.Int("a", 1), attribute.Int("b", 2))
		span.AddEvent("retry", two, trace.WithTimestamp(time.Unix(6, 0)))
	}
	span.SetStatus(codes.Error, "declined")
	span.End(trace.WithTimestamp(time.Unix(7, 0)))
	return shown.Ended()[0], sent.ScopeSpans
}

func TestADecodedSpanShowsWhatTheSDKShowed(t *testing.T) {
	want, sent := sdkSpan()
	scope, err := sdkspan.DecodeScope(marshal(t, sent))
	if err != nil {
		t.Fatal(err)
	}
	origin := &sdkspan.Origin{Scope: scope, Resource: want.Resource()}
	view := sdkspan.NewView(marshal(t, sent.GetSpans()[0]), origin, sdkspan.Family{})
	allFields := cmp.Exporter(func(reflect.Type) bool { return true })
	got := tracetest.SpanStubFromReadOnlySpan(view)
	if diff := cmp.Diff(tracetest.SpanStubFromReadOnlySpan(want), got, allFields); diff != "" {
		t.Error(diff)
	}
}

func TestACutSpanIsAnError(t *testing.T) {
	_, sent := sdkSpan()
	message := marshal(t, sent.GetSpans()[0])
	if _, err := wire.DecodeSpan(message[:len(message)-1]); err == nil {
		t.Error("got no error")
	}
}

func TestABlankAnswersEveryMethodAsAnEmptySpan(t *testing.T) {
	blank := reflect.ValueOf(sdkspan.NewBlank())
	for method := range reflect.TypeFor[sdktrace.ReadOnlySpan]().Methods() {
		if !method.IsExported() {
			continue
		}
		answer := blank.MethodByName(method.Name).Call(nil)[0]
		if kind := answer.Kind(); (kind == reflect.Slice || kind == reflect.String) && answer.Len() > 0 {
			t.Errorf("%s returns %v", method.Name, answer)
		}
	}
}
