package bridge_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlpgrpc"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/testkit/recordertest"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
)

// A receiver is an OTLP server on the Collector's own decoders.
type receiver struct {
	ptraceotlp.UnimplementedGRPCServer
	reject int64

	mu      sync.Mutex
	batches []ptrace.Traces
}

func (r *receiver) Export(_ context.Context, req ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = append(r.batches, req.Traces())
	resp := ptraceotlp.NewExportResponse()
	resp.PartialSuccess().SetRejectedSpans(r.reject)
	return resp, nil
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	request := ptraceotlp.NewExportRequest()
	decode := request.UnmarshalProto
	if req.Header.Get("Content-Type") == "application/json" {
		decode = request.UnmarshalJSON
	}
	if err := decode(body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	resp, _ := r.Export(req.Context(), request)
	encoded, _ := resp.MarshalProto()
	w.Header().Set("Content-Type", "application/x-protobuf")
	_, _ = w.Write(encoded)
}

// eachClient gives a test each kind of client, pointed at a new receiver.
func eachClient(t *testing.T, test func(*testing.T, otlptrace.Client, *receiver)) {
	type wrapper struct{ otlptrace.Client }
	for name, newClient := range map[string]func() otlptrace.Client{
		"http":          func() otlptrace.Client { return otlphttp.NewClient() },
		"http official": func() otlptrace.Client { return otlptracehttp.NewClient() },
		"http wrapped":  func() otlptrace.Client { return wrapper{otlphttp.NewClient()} },
		"grpc":          func() otlptrace.Client { return otlpgrpc.NewClient() },
		"grpc official": func() otlptrace.Client { return otlptracegrpc.NewClient() },
	} {
		t.Run(name, func(t *testing.T) {
			r := new(receiver)
			if strings.HasPrefix(name, "http") {
				server := httptest.NewServer(r)
				t.Cleanup(server.Close)
				t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
			} else {
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				must(t, err)
				server := grpc.NewServer()
				ptraceotlp.RegisterGRPCServer(server, r)
				go func() { _ = server.Serve(listener) }()
				t.Cleanup(server.Stop)
				t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://"+listener.Addr().String())
			}
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
			test(t, newClient(), r)
		})
	}
}

func TestNothingIsLostWhenTheEnvironmentAsksForJSON(t *testing.T) {
	eachClient(t, func(t *testing.T, client otlptrace.Client, r *receiver) {
		rec := newRecorder(t, bridge.WithOTLP(client))
		ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
		tick.Instant(ctx, struct{}{})
		query.Begin(ctx, queryFields{}).End()
		span.End()
		must(t, rec.Shutdown(ctx))
		equal(t, "spans", outline(spantest.Spans(r.batches...)), []string{"request +tick", "request > query"})
	})
}

func TestAPartialSuccessCountsWhatWasRejected(t *testing.T) {
	eachClient(t, func(t *testing.T, client otlptrace.Client, r *receiver) {
		r.reject = 2
		rec := newRecorder(t, bridge.WithOTLP(client), bridge.WithExportInterval(time.Hour))
		produce(t, rec, 1, 5)
		if err := rec.Shutdown(t.Context()); !strings.Contains(fmt.Sprint(err), "2 spans rejected") {
			t.Errorf("Shutdown returned %v", err)
		}
		equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 5, Exported: 3, Failed: 2})
	})
}

// gRPC servers refuse a request over 4 MiB.
func TestLargeSpansAndMarkersArriveWholeInRequestsThatFit(t *testing.T) {
	eachClient(t, func(t *testing.T, client otlptrace.Client, r *receiver) {
		rec := newRecorder(t,
			bridge.WithOTLP(client), bridge.WithBufferSize(16<<20), bridge.WithExportInterval(time.Hour))
		large := strings.Repeat("0123456789", 150_000)
		for range 3 {
			ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "large")
			span.SetAttributes(attribute.String("db.query.text", large))
			query.Mark(ctx, queryFields{Text: large}, bridge.Named("large"), bridge.Since(time.Now()))
			span.End()
		}
		must(t, rec.Shutdown(t.Context()))
		spans := spantest.Spans(r.batches...)
		equal(t, "spans", len(spans), 6)
		for _, s := range spans {
			equal(t, "the text is whole", s.Attr("db.query.text") == large, true)
		}
	})
}

func TestPastTheLimitASpanLosesTheFieldAndAMarkerIsCounted(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	huge := strings.Repeat("x", 1<<20)
	ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	span.SetAttributes(attribute.String("huge", huge), attribute.Int("small", 1))
	span.AddEvent(huge)
	query.Instant(ctx, queryFields{Text: huge})
	query.Begin(ctx, queryFields{Text: huge}).End()
	span.End()
	must(t, rec.Shutdown(ctx))
	s := one(t, b.Spans(), "request")
	keptAndDropped := fmt.Sprint(s.Attributes().AsRaw(), s.DroppedAttributesCount(), s.DroppedEventsCount())
	equal(t, "kept and dropped", keptAndDropped, "map[small:1] 1 1")
	equal(t, "markers", rec.Stats().Markers, bridge.Counts{Recorded: 2, Dropped: 2})
	if got := handled.Take(); strings.Count(got, "WithBufferSize") != 1 {
		t.Errorf("reported %q, want the limit once", got)
	}
}

func TestALongDescriptionIsCutAndTheSpanKept(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b))
	_, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
	span.SetStatus(codes.Error, strings.Repeat("é\xff", 1<<20))
	span.End()
	must(t, rec.Shutdown(t.Context()))
	equal(t, "description", one(t, b.Spans(), "request").Status().Message()[:5], "é\uFFFD")
}

func TestAnErrorHandlerMayRecordWhileWritersBlock(t *testing.T) {
	down := recordertest.Backend{Before: func(context.Context) error { return errors.New("down") }}
	rec := newRecorder(t, bridge.WithBlocking(), bridge.WithOTLP(&down))
	done := make(chan struct{})
	var once sync.Once
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(error) {
		once.Do(func() {
			down.SetBefore(nil)
			wrap(t.Context(), rec, 1<<20, 2)
			close(done)
		})
	}))
	defer otel.SetErrorHandler(&handled)
	produce(t, rec, 2, 10000)
	<-done
	equal(t, "overwritten", rec.Stats().Spans.Overwritten, 0)
}

func produce(t *testing.T, rec *bridge.Recorder, goroutines, each int) {
	tracer := rec.TracerProvider().Tracer("test")
	var wg sync.WaitGroup
	for range goroutines {
		wg.Go(func() {
			for range each {
				_, span := tracer.Start(t.Context(), "work")
				span.End()
			}
		})
	}
	wg.Wait()
}

func TestABurstIsDeliveredOrCountedExactly(t *testing.T) {
	for _, blocking := range []bool{false, true} {
		var b recordertest.Backend
		options := []bridge.Option{bridge.WithOTLP(&b), bridge.WithBufferSize(128 << 10)}
		if blocking {
			options = append(options, bridge.WithBlocking())
		}
		rec := newRecorder(t, options...)
		produce(t, rec, 50, 400)
		must(t, rec.Shutdown(t.Context()))
		ids := map[string]bool{}
		for _, s := range b.Spans() {
			ids[s.SpanID().String()] = true
		}
		c := rec.Stats().Spans
		allCounted := c.Recorded == 20000 && c.Exported+c.Lost() == 20000
		arrivedOnce := int(c.Exported) == len(ids) && len(b.Spans()) == len(ids)
		if !allCounted || !arrivedOnce || blocking && c.Lost() != 0 {
			t.Errorf("blocking %t: %d spans arrived, with %d ids; %+v", blocking, len(b.Spans()), len(ids), c)
		}
	}
}

func TestEverySpanGetsItsEventsUnderLoad(t *testing.T) {
	var b recordertest.Backend
	rec := newRecorder(t, bridge.WithOTLP(&b), bridge.WithBlocking(), bridge.WithExportInterval(time.Millisecond))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 500 {
				ctx, span := rec.TracerProvider().Tracer("test").Start(t.Context(), "request")
				tick.Instant(ctx, struct{}{})
				q := query.Begin(ctx, queryFields{})
				time.Sleep(time.Nanosecond) // It may wake on another P.
				bridge.Mark(ctx, "row")
				q.End()
				span.End()
			}
		})
	}
	wg.Wait()
	must(t, rec.Shutdown(t.Context()))
	counts := map[string]int{}
	for _, line := range outline(b.Spans()) {
		counts[line]++
	}
	equal(t, "spans", counts, map[string]int{"request +tick": 4000, "request > query +row": 4000})
	equal(t, "markers", rec.Stats().Markers, bridge.Counts{Recorded: 12000, Exported: 12000})
}

func TestADeadBackendNeitherBlocksNorGrowsAndTheLossIsTold(t *testing.T) {
	metrics := sdkmetric.NewManualReader()
	hang := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "0")
	stuck := make(chan struct{}, 1)
	b := recordertest.Backend{Before: func(ctx context.Context) error { stuck <- struct{}{}; return hang(ctx) }}
	meters := sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics))
	rec := newRecorder(t,
		bridge.WithOTLP(&b), bridge.WithExportInterval(time.Millisecond), bridge.WithMeterProvider(meters))
	produce(t, rec, 1, 1)
	<-stuck
	// Behind the call that hangs, one request waits and another is filled. Let both come to be.
	for range 2 {
		produce(t, rec, 2, 5000)
		time.Sleep(50 * time.Millisecond)
	}
	staysFlat(t, func() { produce(t, rec, 2, 5000) })

	var collected metricdata.ResourceMetrics
	must(t, metrics.Collect(t.Context(), &collected))
	sums := map[string]int64{}
	for _, m := range collected.ScopeMetrics[0].Metrics {
		for _, p := range m.Data.(metricdata.Sum[int64]).DataPoints {
			sums[m.Name] += p.Value
		}
	}
	equal(t, "metrics", sums, map[string]int64{
		"spanmark.recorded": 130001,
		"spanmark.exported": 0,
		"spanmark.lost":     int64(rec.Stats().Spans.Lost()),
		"spanmark.hidden":   0,
	})

	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	equal(t, "Shutdown gave up", errors.Is(rec.Shutdown(ctx), context.DeadlineExceeded), true)
	var reported string
	eventually(t, "the report of all spans as lost", func() bool {
		reported += handled.Take()
		return strings.Contains(reported, "lost 130001 spans")
	})
	if n := strings.Count(reported, "\n"); n > 3 {
		t.Errorf("%d reports:\n%s", n, reported)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestAPanickingExporterIsAFailedExport(t *testing.T) {
	panicking := recordertest.Backend{Before: func(context.Context) error { panic("oops") }}
	rec := newRecorder(t, bridge.WithExportInterval(time.Hour), bridge.WithOTLP(&panicking))
	produce(t, rec, 1, 3)
	if err := rec.ForceFlush(t.Context()); !strings.Contains(fmt.Sprint(err), "oops") {
		t.Errorf("ForceFlush returned %v", err)
	}
	equal(t, "spans", rec.Stats().Spans, bridge.Counts{Recorded: 3, Failed: 3})
}

func TestAnSDKExporterGetsTypedSpansAndMarkers(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	rec := newRecorder(t, bridge.WithSpanExporter(exporter))
	tracer := rec.TracerProvider().Tracer("test")
	ctx, parent := tracer.Start(t.Context(), "parent")
	_, child := tracer.Start(ctx, "child")
	attrs := []attribute.KeyValue{
		attribute.StringSlice("s", []string{"a"}),
		attribute.IntSlice("i", []int{1}),
		attribute.Slice("mixed", attribute.IntValue(1), attribute.BoolValue(true)),
	}
	child.SetAttributes(attrs...)
	child.End()
	query.Begin(ctx, queryFields{}).End()
	parent.End()
	must(t, rec.ForceFlush(ctx))
	got := map[string]tracetest.SpanStub{}
	for _, s := range exporter.GetSpans() {
		got[s.Name] = s
	}
	for i, kv := range got["child"].Attributes {
		equal(t, string(kv.Key)+" is unchanged", kv == attrs[i], true)
	}
	equal(t, "children", got["parent"].ChildSpanCount, 1)
	equal(t, "parent", got["child"].Parent, parent.SpanContext())
	equal(t, "the marker's parent", got["query"].Parent, parent.SpanContext())
}

func TestADeepValueIsCutAndCostsNoSpan(t *testing.T) {
	deep := attribute.Int("leaf", 1)
	for range 64 {
		deep = attribute.Map("m", deep)
	}
	for _, limit := range []int{0, -1, 64} {
		limits := sdktrace.NewSpanLimits()
		limits.AttributeValueDepthLimit = limit
		exporter := tracetest.NewInMemoryExporter()
		rec := newRecorder(t, bridge.WithSpanExporter(exporter), bridge.WithRawSpanLimits(limits))
		tracer := rec.TracerProvider().Tracer("test", trace.WithInstrumentationAttributes(deep))
		link := trace.Link{Attributes: []attribute.KeyValue{deep}}
		_, span := tracer.Start(t.Context(), "deep", trace.WithAttributes(deep), trace.WithLinks(link))
		span.AddEvent("event", trace.WithAttributes(deep))
		span.End()
		must(t, rec.ForceFlush(t.Context()))
		depth := 0
		outermost := exporter.GetSpans()[0].Events[0].Attributes[0].Value
		for v := outermost; v.Type() == attribute.MAP; v = v.AsMap()[0].Value {
			depth++
		}
		equal(t, "depth", depth, 32)
		one(t, snapshot(t, rec), "deep")
	}
}
