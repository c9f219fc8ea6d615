package send

import (
	"context"
	"crypto/tls"
	"fmt"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/exporter/otlpgrpc"
	"github.com/spanmark/spanmark/internal/otlp/upload"
)

func (c *client) overGRPC(retry otlptracehttp.RetryConfig, config *tls.Config) otlptrace.Client {
	security := insecure.NewCredentials()
	if config != nil {
		security = credentials.NewTLS(config)
	}
	return otlpgrpc.NewClient(
		otlptracegrpc.WithEndpoint(c.opt.grpcTarget()),
		otlptracegrpc.WithTLSCredentials(security),
		otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig(retry)),
		otlptracegrpc.WithMaxRequestSize(0), // Options.RequestBytes bounds it.
		// The client's own timeout spans all attempts, and would cut the retries short.
		otlptracegrpc.WithTimeout(0),
		otlptracegrpc.WithDialOption(grpc.WithUnaryInterceptor(c.intercept)))
}

func (c *client) intercept(
	ctx context.Context, method string, request, reply any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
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
	a := attempt{
		failure:  fmt.Errorf("%v: %s", s.Code(), s.Message()),
		answered: reached && s.Code() != codes.DeadlineExceeded,
	}
	if !a.answered {
		return a
	}
	answer := upload.AnswerOf(s.Err())
	a.busy, a.wait = answer.Verdict == upload.TryAgain, answer.Pause
	if s.Code() == codes.ResourceExhausted && !a.busy {
		a.failure = fmt.Errorf("%w; %w", a.failure, errTooLarge)
	}
	return a
}
