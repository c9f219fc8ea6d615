package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"pgregory.net/rapid"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// TestRandomCallsExportWhatTheSDKExports plays one program against the SDK and
// against a recorder, which exports in all three ways at once.
func TestRandomCallsExportWhatTheSDKExports(t *testing.T) {
	tracegen.Check(t, func(rt *rapid.T) {
		limits, sampler := drawLimits(rt), rapid.SampledFrom(samplers).Draw(rt, "sampler")
		res := resource.NewWithAttributes("https://example.com/schema",
			attribute.String("service.name", "parity"), attribute.IntSlice("ports", []int{1, 2}))
		calls := rapid.SliceOfN(rapid.Custom(drawCall), 10, 120).Draw(rt, "calls")

		var want, direct, exported, processed recordertest.Backend
		sdk := sdktrace.NewTracerProvider(
			sdktrace.WithSpanProcessor(stamper{}),
			sdktrace.WithSpanProcessor(scrubber{}),
			sdktrace.WithSyncer(otlptrace.NewUnstarted(&want)),
			sdktrace.WithRawSpanLimits(limits),
			sdktrace.WithSampler(sampler),
			sdktrace.WithIDGenerator(new(recordertest.CountingIDs)),
			sdktrace.WithResource(res),
		)
		wantSeen := play(sdk, calls)
		must(t, sdk.Shutdown(t.Context()))

		options := []bridge.Option{
			bridge.WithOTLP(&direct),
			bridge.WithSpanExporter(otlptrace.NewUnstarted(&exported)),
			bridge.WithBlocking(),
			bridge.WithSpanProcessor(stamper{}),
			bridge.WithSpanProcessor(scrubber{}),
			bridge.WithSpanProcessor(sdktrace.NewSimpleSpanProcessor(otlptrace.NewUnstarted(&processed))),
			bridge.WithRawSpanLimits(limits),
			bridge.WithSampler(sampler),
			bridge.WithIDGenerator(new(recordertest.CountingIDs)),
			bridge.WithResource(res),
		}
		if rapid.Bool().Draw(rt, "mapped") { // Then replaced values are wiped.
			options = append(options, bridge.WithDir(t.TempDir()))
		}
		rec := newRecorder(t, options...)
		seen := play(rec.TracerProvider(), calls)
		must(t, rec.Shutdown(t.Context()))

		differ := func(what string, got, want []string) {
			for i := range max(len(got), len(want)) {
				if i >= len(got) || i >= len(want) || got[i] != want[i] {
					rt.Fatalf("%s differs at %d of %d and %d:\n got %s\nwant %s",
						what, i, len(got), len(want), got[min(i, len(got)):], want[min(i, len(want)):])
				}
			}
		}
		differ("what the program saw", seen, wantSeen)
		ways := map[string]*recordertest.Backend{
			"OTLP": &direct, "the exporter": &exported, "the processor": &processed,
		}
		for name, got := range ways {
			differ(name, got.Canonical(t), want.Canonical(t))
		}
	})
}

// stamper is a processor that reads and writes spans as they start.
type stamper struct{ sdktrace.SpanProcessor }

func (stamper) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	if s.SpanKind() == trace.SpanKindServer {
		stamp := fmt.Sprint(len(s.Attributes()), len(s.Links()), s.Parent().IsSampled(), s.EndTime().IsZero())
		s.SetAttributes(attribute.String("stamp", stamp))
	}
}
func (stamper) OnEnd(sdktrace.ReadOnlySpan)      {}
func (stamper) Shutdown(context.Context) error   { return nil }
func (stamper) ForceFlush(context.Context) error { return nil }

// scrubber is a processor that edits the lists of spans in place, as they start and end.
type scrubber struct{ stamper }

func (scrubber) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	scrub(s.Attributes(), "a")
	s.SetAttributes(attribute.String("b", "set"))
}

func (scrubber) OnEnd(s sdktrace.ReadOnlySpan) {
	scrub(s.Attributes(), "c")
	for i, event := range s.Events() {
		if i%2 == 1 {
			s.Events()[i].Name = "renamed"
		}
		scrub(event.Attributes, "d")
	}
	for _, link := range s.Links() {
		scrub(link.Attributes, "e")
	}
}

func scrub(attrs []attribute.KeyValue, key attribute.Key) {
	for i := range attrs {
		if attrs[i].Key == key {
			attrs[i] = key.String("-")
		}
	}
}

// picky decides by all that a sampler is given, and returns all that one can.
type picky struct{}

func (picky) Description() string { return "picky" }

func (picky) ShouldSample(p sdktrace.SamplingParameters) sdktrace.SamplingResult {
	parent := trace.SpanContextFromContext(p.ParentContext)
	state, _ := parent.TraceState().Insert("picky", fmt.Sprint(len(p.Name), parent.IsValid()))
	decision := sdktrace.SamplingDecision((len(p.Attributes) + len(p.Links) + int(p.Kind)) % 5)
	return sdktrace.SamplingResult{
		Decision:   min(decision, sdktrace.RecordAndSample),
		Attributes: []attribute.KeyValue{attribute.Int("a", len(p.Attributes))},
		Tracestate: state,
	}
}

var samplers = []sdktrace.Sampler{
	nil, sdktrace.AlwaysSample(), sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.5)), picky{},
	sdktrace.TraceIDRatioBased(0.5),
}

func drawLimits(t *rapid.T) sdktrace.SpanLimits {
	limit := func() int { return rapid.SampledFrom([]int{128, -1, 0, 1, 2, 5}).Draw(t, "limit") }
	return sdktrace.SpanLimits{
		AttributeValueLengthLimit:   limit(),
		AttributeValueDepthLimit:    limit(),
		AttributeCountLimit:         limit(),
		EventCountLimit:             limit(),
		LinkCountLimit:              limit(),
		AttributePerEventCountLimit: limit(),
		AttributePerLinkCountLimit:  limit(),
	}
}

var (
	texts = rapid.SampledFrom([]string{
		"", "x", "plain text", "naïve 日本語", "bad \xff\xfe byte", "\xffcut \xe6\x97", "real \uFFFD mark", "\x00\n",
		strings.Repeat("é", 63), strings.Repeat("a", 127), strings.Repeat("b", 128), strings.Repeat("long ", 400),
	})
	keys = rapid.SampledFrom([]string{
		"a", "b", "c", "d", "e", "f", "g", "http.route", "", "bad\xff", strings.Repeat("k", 200),
	})
	times   = rapid.SampledFrom([]time.Time{{}, time.Unix(5, 6), time.Unix(1e6, 0), time.Unix(0, 0), time.Unix(-5, 0)})
	numbers = rapid.SampledFrom([]int64{0, 1, -1, 300, math.MaxInt64, math.MinInt64})
	floats  = rapid.SampledFrom([]float64{0, -1.5, math.NaN(), math.Inf(1)})
)

func few[T any](t *rapid.T, g *rapid.Generator[T]) []T {
	return rapid.SliceOfN(g, 0, 4).Draw(t, "items")
}

func values(depth int) *rapid.Generator[attribute.Value] {
	return rapid.Custom(func(t *rapid.T) attribute.Value {
		switch rapid.IntRange(0, 9+min(depth, 1)*3).Draw(t, "type") {
		case 0:
			return attribute.StringValue(texts.Draw(t, "string"))
		case 1:
			return attribute.Int64Value(numbers.Draw(t, "int"))
		case 2:
			return attribute.Float64Value(floats.Draw(t, "float"))
		case 3:
			return attribute.BoolValue(rapid.Bool().Draw(t, "bool"))
		case 4:
			return attribute.StringSliceValue(few(t, texts))
		case 5:
			return attribute.Int64SliceValue(few(t, numbers))
		case 6:
			return attribute.Float64SliceValue(few(t, floats))
		case 7:
			return attribute.BoolSliceValue(few(t, rapid.Bool()))
		case 8:
			return attribute.ByteSliceValue([]byte(texts.Draw(t, "bytes")))
		case 9:
			return attribute.Value{}
		case 10:
			return attribute.SliceValue(few(t, values(depth-1))...)
		default:
			return attribute.MapValue(few(t, attributes(depth-1))...)
		}
	})
}

func attributes(depth int) *rapid.Generator[attribute.KeyValue] {
	return rapid.Custom(func(t *rapid.T) attribute.KeyValue {
		return attribute.KeyValue{Key: attribute.Key(keys.Draw(t, "key")), Value: values(depth).Draw(t, "value")}
	})
}

var spanContexts = rapid.Custom(func(t *rapid.T) trace.SpanContext {
	state, _ := trace.ParseTraceState(rapid.SampledFrom([]string{"", "a=1,b=2"}).Draw(t, "state"))
	return trace.NewSpanContext(trace.SpanContextConfig{
		TraceID:    trace.TraceID{15: rapid.ByteRange(0, 3).Draw(t, "trace")},
		SpanID:     trace.SpanID{0: rapid.ByteRange(0, 3).Draw(t, "span")},
		TraceFlags: trace.TraceFlags(rapid.ByteRange(0, 3).Draw(t, "flags")),
		TraceState: state,
		Remote:     rapid.Bool().Draw(t, "remote"),
	})
})

// A call is one use of the API, with all that any kind of call may need.
type call struct {
	kind, target, small int
	text                string
	attrs               []attribute.KeyValue
	other               trace.SpanContext
	at                  time.Time
	flag                bool
}

// link has a list of its own, since the SDK lets a processor edit the caller's.
func (c call) link() trace.Link {
	return trace.Link{SpanContext: c.other, Attributes: slices.Clone(c.attrs)}
}

func drawCall(t *rapid.T) call {
	return call{
		kind:   rapid.IntRange(0, 13).Draw(t, "kind"),
		target: rapid.IntRange(0, 3).Draw(t, "target"),
		small:  rapid.IntRange(0, 6).Draw(t, "small"),
		text:   texts.Draw(t, "text"),
		attrs:  few(t, attributes(3)),
		other:  spanContexts.Draw(t, "other"),
		flag:   rapid.Bool().Draw(t, "flag"),
		at:     times.Draw(t, "at"),
	}
}

type namedError struct{ error }

// play makes the calls, and returns what the program could see of their effect.
func play(provider trace.TracerProvider, calls []call) (seen []string) {
	contexts := []context.Context{context.Background()}
	for _, c := range calls {
		ctx := contexts[max(len(contexts)-1-c.target, 0)]
		span, link := trace.SpanFromContext(ctx), c.link()
		event := []trace.EventOption{trace.WithAttributes(c.attrs...), trace.WithStackTrace(c.flag)}
		if !c.at.IsZero() || c.flag {
			event = append(event, trace.WithTimestamp(c.at))
		}
		switch c.kind {
		case 0, 1, 2, 3:
			ctx, span = startSpan(ctx, provider, c)
			contexts = append(contexts, ctx)
		case 4, 5:
			span.SetAttributes(c.attrs...)
		case 6:
			span.AddEvent(c.text, event...)
		case 7:
			span.AddLink(link)
		case 8:
			span.SetStatus(codes.Code(c.small%3), c.text)
		case 9:
			span.SetName(c.text)
		case 10:
			span.RecordError([]error{nil, errors.New(c.text), namedError{io.EOF}}[c.small%3], event...)
		case 11:
			span.End(trace.WithTimestamp(c.at))
		case 12:
			seen = append(seen, fmt.Sprint(endInPanic(span, c)))
		case 13:
			for i := range 40 * c.small {
				span.SetAttributes(attribute.Int(fmt.Sprint("key ", i%150), i))
				span.AddEvent(fmt.Sprint(i))
			}
		}
		sc, _ := span.SpanContext().MarshalJSON()
		seen = append(seen, fmt.Sprint(span.IsRecording(), string(sc)))
	}
	for _, ctx := range contexts {
		trace.SpanFromContext(ctx).End()
	}
	return seen
}

func startSpan(ctx context.Context, provider trace.TracerProvider, c call) (context.Context, trace.Span) {
	switch c.kind {
	case 0:
		noneOrOne := []trace.SpanStartOption{trace.WithAttributes(c.attrs...)}[:c.small%2]
		return provider.Tracer("").Start(ctx, c.text, noneOrOne...)
	case 1:
		ctx = trace.ContextWithSpanContext(ctx, c.other)
	case 2:
		ctx = context.WithoutCancel(ctx)
	}
	options := []trace.SpanStartOption{
		trace.WithAttributes(c.attrs...), trace.WithSpanKind(trace.SpanKind(c.small)), trace.WithTimestamp(c.at),
		trace.WithLinks(c.link()),
		trace.WithAttributes(c.attrs[:len(c.attrs)/2]...),
	}
	if c.flag && c.kind == 3 {
		options = append(options, trace.WithNewRoot())
	}
	repeatedKey := attribute.Map("m", attribute.Int("a", 1), attribute.IntSlice("a", []int{2}))
	scope := []trace.TracerOption{
		trace.WithInstrumentationVersion("1"),
		trace.WithSchemaURL("s"),
		trace.WithInstrumentationAttributes(attribute.Int("n", c.small), repeatedKey),
	}
	return provider.Tracer(c.text, scope[:c.target]...).Start(ctx, c.text, options[:min(c.small+1, len(options))]...)
}

func endInPanic(span trace.Span, c call) (seen string) {
	defer func() { seen = fmt.Sprint(recover()) }()
	defer span.End(trace.WithStackTrace(c.flag))
	panic(namedError{errors.New(c.text)})
}

// With default settings, children take a shorter path than the one above. Their
// ids are random, so each is replaced by the order in which it was first seen.
func TestRandomCallsWithDefaultSettings(t *testing.T) {
	tracegen.Check(t, func(rt *rapid.T) {
		calls := rapid.SliceOfN(rapid.Custom(drawCall), 10, 60).Draw(rt, "calls")
		var want, got recordertest.Backend
		sdk := sdktrace.NewTracerProvider(sdktrace.WithSyncer(otlptrace.NewUnstarted(&want)))
		wantSeen := play(sdk, calls)
		must(t, sdk.Shutdown(t.Context()))
		rec := newRecorder(t, bridge.WithOTLP(&got), bridge.WithBlocking())
		seen := play(rec.TracerProvider(), calls)
		must(t, rec.Shutdown(t.Context()))
		if diff := cmp.Diff(numberIDs(wantSeen, want.Canonical(t)), numberIDs(seen, got.Canonical(t))); diff != "" {
			rt.Fatalf("-want +got:\n%s", diff)
		}
	})
}

var hexID = regexp.MustCompile(`"[0-9a-f]{16}([0-9a-f]{16})?"`)

func numberIDs(seen, exported []string) (lines []string) {
	numbers := map[string]int{}
	for i, line := range slices.Concat(seen, exported) {
		lines = append(lines, hexID.ReplaceAllStringFunc(line, func(id string) string {
			if numbers[id] == 0 && i >= len(seen) {
				return id // The program gave it.
			}
			if numbers[id] == 0 {
				numbers[id] = len(numbers) + 1
			}
			return fmt.Sprint("#", numbers[id])
		}))
	}
	slices.Sort(lines[len(seen):])
	return lines
}

func TestARatioSamplerDecidesAnewUnderAnotherRecordersSpan(t *testing.T) {
	all, none := newRecorder(t), newRecorder(t, bridge.WithSampler(sdktrace.TraceIDRatioBased(0)))
	ctx, _ := all.TracerProvider().Tracer("test").Start(t.Context(), "parent")
	_, child := none.TracerProvider().Tracer("test").Start(ctx, "child")
	equal(t, "the child is sampled", child.SpanContext().IsSampled(), false)
}
