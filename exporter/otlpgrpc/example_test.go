package otlpgrpc_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"google.golang.org/grpc"

	"github.com/spanmark/spanmark/bridge"
	"github.com/spanmark/spanmark/exporter/otlpgrpc"
)

// A collector prints how many spans each request holds.
type collector struct {
	ptraceotlp.UnimplementedGRPCServer
}

func (*collector) Export(_ context.Context, req ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	fmt.Println("spans received:", req.Traces().SpanCount())
	return ptraceotlp.NewExportResponse(), nil
}

// A collector beside the program is usually reached without TLS, which the
// official client uses unless told otherwise.
func ExampleNewClient() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer()
	ptraceotlp.RegisterGRPCServer(server, new(collector))
	go func() { _ = server.Serve(listener) }()

	client := otlpgrpc.NewClient(otlptracegrpc.WithEndpoint(listener.Addr().String()), otlptracegrpc.WithInsecure())
	rec, err := bridge.New(bridge.WithOTLP(client))
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	bridge.Begin(ctx, "load prices").End()
	bridge.Begin(ctx, "warm cache").End()

	if err := rec.Shutdown(ctx); err != nil {
		log.Print(err)
	}
	server.Stop()
	// Output: spans received: 2
}
