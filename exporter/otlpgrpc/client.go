// Package otlpgrpc provides the official OTLP/gRPC trace client in a form that
// a spanmark recorder can hand encoded bytes to.
package otlpgrpc

import (
	"slices"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"google.golang.org/grpc"

	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/otlp/upload"
)

// NewClient is [otlptracegrpc.NewClient], with the same options and OTEL_*
// settings.
//
// The spans are already encoded, so a gRPC interceptor or codec sees a request
// without fields. If yours reads them, give the recorder the official client
// itself.
//
// A recorder does the retrying itself, so there [otlptracegrpc.WithRetry] has no effect.
func NewClient(options ...otlptracegrpc.Option) otlptrace.Client {
	// After a long outage gRPC would wait up to two minutes to connect again.
	//nolint:staticcheck // WithConnectParams would undo the user's WithReconnectionPeriod.
	reconnectSoon := otlptracegrpc.WithDialOption(grpc.WithBackoffMaxDelay(backoff.MaxPause))
	forRecorder := slices.Concat([]otlptracegrpc.Option{reconnectSoon}, options, []otlptracegrpc.Option{withoutRetries})
	return &upload.Client{
		Client:    otlptracegrpc.NewClient(options...),
		Once:      otlptracegrpc.NewClient(forRecorder...),
		Abilities: abilities(),
	}
}

var withoutRetries = otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{Enabled: false})
