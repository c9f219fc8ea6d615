// Package otlpgrpc provides the official OTLP/gRPC trace client in a form that
// a spanmark recorder can hand encoded bytes to.
package otlpgrpc

import (
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// NewClient is [otlptracegrpc.NewClient], with the same options and OTEL_*
// settings.
//
// The spans are already encoded, so a gRPC interceptor or codec sees a request
// without fields. If yours reads them, give the recorder the official client
// itself.
func NewClient(options ...otlptracegrpc.Option) otlptrace.Client {
	return wire.ProtobufClient{Client: otlptracegrpc.NewClient(options...)}
}
