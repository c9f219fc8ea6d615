package instrumentationtest

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/spanmark/spanmark/internal/testkit/recordertest"
)

func TestOtelhttpExportsWhatItDoesWithTheSDK(t *testing.T) {
	recordertest.SameAsSDK(t, 4, func(provider trace.TracerProvider) {
		traced := otelhttp.WithTracerProvider(provider)
		propagated := otelhttp.WithPropagators(propagation.TraceContext{})
		mux := http.NewServeMux()
		mux.HandleFunc("GET /items/{id}", func(w http.ResponseWriter, r *http.Request) {
			if r.PathValue("id") == "broken" {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})
		withEvents := otelhttp.WithMessageEvents(otelhttp.WriteEvents)
		server := httptest.NewServer(otelhttp.NewHandler(mux, "server", traced, propagated, withEvents))
		defer server.Close()

		client := http.Client{Transport: otelhttp.NewTransport(server.Client().Transport, traced, propagated)}
		for _, id := range []string{"1", "broken"} {
			resp, err := client.Get(server.URL + "/items/" + id)
			must(t, err)
			_, _ = io.Copy(io.Discard, resp.Body)
			must(t, resp.Body.Close())
		}
	})
}

func TestOtelgrpcExportsWhatItDoesWithTheSDK(t *testing.T) {
	recordertest.SameAsSDK(t, 4, func(provider trace.TracerProvider) {
		traced := otelgrpc.WithTracerProvider(provider)
		propagated := otelgrpc.WithPropagators(propagation.TraceContext{})
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		serverStats := grpc.StatsHandler(otelgrpc.NewServerHandler(traced, propagated))
		server := grpc.NewServer(serverStats, grpc.WaitForHandlers(true))
		grpc_health_v1.RegisterHealthServer(server, health.NewServer())
		go func() { _ = server.Serve(listener) }()
		defer server.GracefulStop()

		conn, err := grpc.NewClient(listener.Addr().String(),
			grpc.WithTransportCredentials(insecure.NewCredentials()),
			grpc.WithStatsHandler(otelgrpc.NewClientHandler(traced, propagated)))
		must(t, err)
		defer func() { must(t, conn.Close()) }()
		client := grpc_health_v1.NewHealthClient(conn)
		_, err = client.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
		must(t, err)
		_, err = client.Check(t.Context(), &grpc_health_v1.HealthCheckRequest{Service: "unknown"})
		if err == nil {
			t.Error("the check of an unknown service succeeded")
		}
	})
}
