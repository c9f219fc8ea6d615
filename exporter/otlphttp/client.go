// Package otlphttp provides the official OTLP/HTTP trace client in a form that
// a spanmark recorder can hand encoded bytes to.
package otlphttp

import (
	"slices"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/internal/otlpwire"
)

// NewClient is [otlptracehttp.NewClient], with the same options and OTEL_*
// settings, except that it always sends protobuf. To send JSON, give the
// recorder the official client itself.
func NewClient(options ...otlptracehttp.Option) otlptrace.Client {
	options = append(slices.Clip(options), otlptracehttp.WithEncoding(otlptracehttp.EncodingProtobuf))
	return otlpwire.ProtobufClient{Client: otlptracehttp.NewClient(options...)}
}
