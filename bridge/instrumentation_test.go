package bridge_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/internal/testkit/spantest"
	"github.com/spanmark/spanmark/internal/testkit/tracegen"
)

// scrub blanks what differs from one run to the next: the times of the last
// hour, stack traces and the attributes named.
func scrub(td ptrace.Traces, keys []string) {
	blank := func(t pcommon.Timestamp) pcommon.Timestamp {
		if time.Since(t.AsTime()).Abs() < time.Hour {
			return 1
		}
		return t
	}
	attributes := func(m pcommon.Map) {
		for key, value := range m.All() {
			if key == "exception.stacktrace" || slices.Contains(keys, key) {
				value.SetStr("scrubbed")
			}
		}
	}
	for _, s := range spantest.Spans(td) {
		s.SetStartTimestamp(blank(s.StartTimestamp()))
		s.SetEndTimestamp(blank(s.EndTimestamp()))
		attributes(s.Attributes())
		for _, e := range s.Events().All() {
			e.SetTimestamp(blank(e.Timestamp()))
			attributes(e.Attributes())
		}
	}
}

func sameAsSDK(t *testing.T, spans int, run func(trace.TracerProvider)) {
	t.Helper()
	var want, got backend
	sdk := sdktrace.NewTracerProvider(sdktrace.WithBatcher(otlptrace.NewUnstarted(&want)), sdktrace.WithIDGenerator(new(countingIDs)))
	run(sdk)
	must(t, sdk.Shutdown(t.Context()))
	rec := newRecorder(t, bridge.WithOTLP(&got), bridge.WithIDGenerator(new(countingIDs)))
	run(rec.TracerProvider())
	must(t, rec.Shutdown(t.Context()))

	form := func(b *backend) []string {
		td := b.traces()
		scrub(td, []string{"server.port", "network.peer.port", "client.port", "url.full"})
		return tracegen.Canonical(t, td)
	}
	equal(t, "spans", len(got.spans()), spans)
	equal(t, "OTLP", form(&got), form(&want))
}

func TestOtelhttpExportsWhatItDoesWithTheSDK(t *testing.T) {
	sameAsSDK(t, 4, func(provider trace.TracerProvider) {
		options := []otelhttp.Option{otelhttp.WithTracerProvider(provider), otelhttp.WithPropagators(propagation.TraceContext{})}
		mux := http.NewServeMux()
		mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("id") == "broken" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		server := httptest.NewServer(otelhttp.NewHandler(mux, "server", append(options, otelhttp.WithMessageEvents(otelhttp.WriteEvents))...))
		defer server.Close()
		client := http.Client{Transport: otelhttp.NewTransport(server.Client().Transport, options...)}
		for _, id := range []string{"1", "broken"} {
			resp, err := client.Get(server.URL + "/items/" + id)
			must(t, err)
			_, _ = io.Copy(io.Discard, resp.Body)
			must(t, resp.Body.Close())
		}
	})
}

func TestOtelgrpcExportsWhatItDoesWithTheSDK(t *testing.T) {
	sameAsSDK(t, 4, func(provider trace.TracerProvider) {
		options := []otelgrpc.Option{otelgrpc.WithTracerProvider(provider), otelgrpc.WithPropagators(propagation.TraceContext{})}
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		server := grpc.NewServer(grpc.StatsHandler(otelgrpc.NewServerHandler(options...)), grpc.WaitForHandlers(true))
		grpc_health_v1.RegisterHealthServer(server, health.NewServer())
		go func() { _ = server.Serve(listener) }()
		defer server.GracefulStop()
		conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStatsHandler(otelgrpc.NewClientHandler(options...)))
		must(t, err)
		defer func() { must(t, conn.Close()) }()
		for _, service := range []string{"", "unknown"} {
			_, err := grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: service})
			equal(t, "the call failed", err != nil, service != "")
		}
	})
}
