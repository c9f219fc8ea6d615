package send

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/exporter/otlpgrpc"
	"github.com/spanmark/spanmark/exporter/otlphttp"
	"github.com/spanmark/spanmark/internal/otlpwire"
)

func newClient(opt Options) otlptrace.Client {
	retry := otlptracehttp.RetryConfig{
		Enabled:         opt.Retry > 0,
		InitialInterval: 250 * time.Millisecond,
		MaxInterval:     5 * time.Second,
		MaxElapsedTime:  opt.Retry,
	}
	if opt.Protocol == GRPC {
		return otlpgrpc.NewClient(otlptracegrpc.WithEndpointURL(opt.URL.String()), otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(retry)))
	}
	options := []otlptracehttp.Option{otlptracehttp.WithEndpointURL(opt.URL.String()), otlptracehttp.WithRetry(retry)}
	if opt.Protocol == HTTPJSON {
		return otlptracehttp.NewClient(append(options, otlptracehttp.WithEncoding(otlptracehttp.EncodingJSON))...)
	}
	return otlphttp.NewClient(options...)
}

func upload(ctx context.Context, client otlptrace.Client, td ptrace.Traces) error {
	request, err := new(ptrace.ProtoMarshaler).MarshalTraces(td)
	if err != nil {
		return err
	}
	var resourceSpans [][]byte
	for f := range otlpwire.Fields(request) {
		resourceSpans = append(resourceSpans, f.Content)
	}
	return otlpwire.Upload(ctx, client, resourceSpans...)
}
