package instrumentationtest

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/marker"
)

// A workload is what a program does for one request.
type workload struct {
	// spans is how many a backend gets of it.
	spans int
	// prepare returns a function that does the work once. One goroutine calls it.
	prepare func(trace.TracerProvider) func()
}

// statement has 124 bytes.
var statement = "SELECT id, name, price, stock FROM items WHERE shop = ? AND id IN (?" +
	strings.Repeat(", ?", 18) + ");"

type userKey struct{}

// httpRequest is a routed request to otelhttp's handler, which is called directly. Under
// one more layer of context it makes three client spans.
var httpRequest = workload{spans: 4, prepare: func(provider trace.TracerProvider) func() {
	tracer := provider.Tracer("shop/store")
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, r *http.Request) {
		ctx := context.WithValue(r.Context(), userKey{}, "ann")
		for i := range 3 {
			_, span := tracer.Start(ctx, "SELECT items", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(
				attribute.String("db.system.name", "postgresql"),
				attribute.String("db.namespace", "shop"),
				attribute.String("db.query.text", statement),
				attribute.String("server.address", "db.internal"),
				attribute.Int("server.port", 5432),
			))
			span.SetAttributes(attribute.Int("db.response.returned_rows", i))
			span.End()
		}
		w.WriteHeader(http.StatusOK)
	})
	handler := otelhttp.NewHandler(mux, "server", otelhttp.WithTracerProvider(provider))
	request := httptest.NewRequest(http.MethodGet, "http://shop.example/items/7", nil)
	request.Header.Set("User-Agent", "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0")
	answer := discard{http.Header{}}
	return func() { handler.ServeHTTP(answer, request) }
}}

type discard struct{ header http.Header }

func (d discard) Header() http.Header       { return d.header }
func (discard) Write(b []byte) (int, error) { return len(b), nil }
func (discard) WriteHeader(int)             {}

// grpcCall is a unary call under a remote parent, as otelgrpc's client and server
// handlers are told of it.
var grpcCall = workload{spans: 2, prepare: func(provider trace.TracerProvider) func() {
	options := []otelgrpc.Option{
		otelgrpc.WithTracerProvider(provider), otelgrpc.WithPropagators(propagation.TraceContext{}),
	}
	client, server := otelgrpc.NewClientHandler(options...), otelgrpc.NewServerHandler(options...)
	caller := trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: trace.FlagsSampled,
	}))
	address := &net.TCPAddr{IP: net.IPv4(10, 0, 0, 7), Port: 8080}
	connection := peer.NewContext(context.Background(), &peer.Peer{Addr: address, LocalAddr: address})
	method := &stats.RPCTagInfo{FullMethodName: "/shop.Stock/Reserve"}
	return func() {
		began := time.Now()
		outgoing := client.TagRPC(caller, method)
		client.HandleRPC(outgoing, &stats.Begin{Client: true, BeginTime: began})
		client.HandleRPC(outgoing, &stats.OutHeader{Client: true, RemoteAddr: address})
		client.HandleRPC(outgoing, &stats.OutPayload{Client: true, Length: 40})

		headers, _ := metadata.FromOutgoingContext(outgoing)
		incoming := server.TagRPC(metadata.NewIncomingContext(connection, headers), method)
		server.HandleRPC(incoming, &stats.Begin{BeginTime: began})
		server.HandleRPC(incoming, &stats.InPayload{Length: 40})
		server.HandleRPC(incoming, &stats.OutPayload{Length: 12})
		server.HandleRPC(incoming, &stats.End{BeginTime: began, EndTime: began})

		client.HandleRPC(outgoing, &stats.InPayload{Client: true, Length: 12})
		client.HandleRPC(outgoing, &stats.End{Client: true, BeginTime: began, EndTime: began})
	}
}}

type queryFields struct {
	Text  string `marker:"db.query.text,label"`
	Table string `marker:"db.collection.name"`
	Rows  int    `marker:"db.response.returned_rows"`
	Bytes int64  `marker:"db.response.size,bytes"`
}

var query = bridge.Define[queryFields]("query", marker.Database)

const queryText = "SELECT count FROM stock WHERE item = ?"

func queryAttributes(rows int) trace.SpanStartEventOption {
	return trace.WithAttributes(
		attribute.String("db.query.text", queryText),
		attribute.String("db.collection.name", "stock"),
		attribute.Int("db.response.returned_rows", rows),
		attribute.Int64("db.response.size", 4096),
	)
}

// tenUnderARoot returns a workload of a root span with ten steps.
func tenUnderARoot(spans int, step func(ctx context.Context, tracer trace.Tracer, root trace.Span, i int)) workload {
	return workload{spans: spans, prepare: func(provider trace.TracerProvider) func() {
		tracer := provider.Tracer("shop")
		return func() {
			ctx, root := tracer.Start(context.Background(), "request")
			for i := range 10 {
				step(ctx, tracer, root, i)
			}
			root.End()
		}
	}}
}

var (
	tenIntervals = tenUnderARoot(11, func(ctx context.Context, _ trace.Tracer, _ trace.Span, i int) {
		query.Begin(ctx, queryFields{queryText, "stock", i, 4096}).End()
	})
	tenSpans = tenUnderARoot(11, func(ctx context.Context, tracer trace.Tracer, _ trace.Span, i int) {
		_, span := tracer.Start(ctx, "query", queryAttributes(i))
		span.End()
	})
	tenInstants = tenUnderARoot(1, func(ctx context.Context, _ trace.Tracer, _ trace.Span, i int) {
		query.Instant(ctx, queryFields{queryText, "stock", i, 4096})
	})
	tenEvents = tenUnderARoot(1, func(_ context.Context, _ trace.Tracer, root trace.Span, i int) {
		root.AddEvent("query", queryAttributes(i))
	})
)

// An enricher is a processor that sets an attribute, and reads name, attributes and status.
type enricher struct{ read int }

func (*enricher) OnStart(_ context.Context, s sdktrace.ReadWriteSpan) {
	s.SetAttributes(attribute.String("tenant", "acme"))
}

func (e *enricher) OnEnd(s sdktrace.ReadOnlySpan) {
	e.read += len(s.Name()) + len(s.Attributes()) + int(s.Status().Code)
}

func (*enricher) ForceFlush(context.Context) error { return nil }
func (*enricher) Shutdown(context.Context) error   { return nil }
