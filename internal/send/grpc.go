package send

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/exporter/otlpgrpc"
)

func (c *client) overGRPC(retry otlptracehttp.RetryConfig) otlptrace.Client {
	return otlpgrpc.NewClient(
		otlptracegrpc.WithEndpointURL(c.opt.URL.String()),
		otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(retry)),
		otlptracegrpc.WithMaxRequestSize(0), // Options.RequestBytes bounds it.
		// The client's own timeout spans all attempts, and would cut the retries short.
		otlptracegrpc.WithTimeout(0),
		otlptracegrpc.WithDialOption(
			grpc.WithUserAgent("OTel OTLP Exporter Go/"+otlptrace.Version()),
			grpc.WithUnaryInterceptor(c.intercept)))
}

func (c *client) intercept(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	if c.opt.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.opt.timeout)
		defer cancel()
	}
	var reached peer.Peer
	err := invoke(ctx, method, request, reply, conn, append(options, grpc.Peer(&reached))...)
	c.note(grpcAttempt(status.Convert(err), reached.Addr != nil))
	return err
}

func grpcAttempt(s *status.Status, reached bool) attempt {
	if s.Code() == codes.OK {
		return attempt{answered: true}
	}
	a := attempt{failure: fmt.Errorf("%v: %s", s.Code(), s.Message()), answered: reached && s.Code() != codes.DeadlineExceeded}
	if !reached || s.Code() != codes.Unavailable && s.Code() != codes.ResourceExhausted {
		return a
	}
	a.busy = s.Code() == codes.Unavailable
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			a.busy, a.wait = true, info.GetRetryDelay().AsDuration()
		}
	}
	if !a.busy {
		a.failure = fmt.Errorf("%w; %w", a.failure, errTooLarge)
	}
	return a
}
