package send

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"

	"github.com/spanmark/spanmark/internal/otlp/upload"
	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A client is an official client, which encodes and retries, and a watch on
// its attempts. The official ones do not say what the endpoint answered.
type client struct {
	otlp otlptrace.Client
	opt  Options

	started  time.Time
	answered bool
	busy     bool
	last     attempt
	giveUp   context.CancelFunc
}

// An attempt is the outcome of one try at a request.
type attempt struct {
	// failure is nil if the endpoint took the request.
	failure error
	// answered says that the endpoint was reached.
	answered bool
	// busy says that it asked for the request again later, and wait how much
	// later, if it said.
	busy bool
	wait time.Duration
}

var errTooLarge = errors.New("if the request is too large, lower --request-bytes")

func newClient(opt Options) (*client, error) {
	config, err := opt.tlsConfig()
	if err != nil {
		return nil, err
	}
	c := &client{opt: opt}
	retry := otlptracehttp.RetryConfig{
		Enabled:         opt.Retry > 0,
		InitialInterval: 250 * time.Millisecond,
		MaxInterval:     5 * time.Second,
		MaxElapsedTime:  opt.Retry,
	}
	if opt.Protocol == GRPC {
		c.otlp = c.overGRPC(retry, config)
	} else {
		c.otlp = c.overHTTP(retry, config)
	}
	return c, nil
}

// note is called after each attempt, on the goroutine of upload.
func (c *client) note(a attempt) {
	c.last, c.answered = a, c.answered || a.answered
	if !c.answered && c.opt.FirstAnswer > 0 && time.Since(c.started) > c.opt.FirstAnswer {
		c.giveUp()
	}
	if a.busy && !c.busy && a.wait < c.opt.Retry && c.opt.Busy != nil {
		c.busy = true
		c.opt.Busy(a.failure)
	}
}

// upload sends one request, in as many attempts as it takes.
func (c *client) upload(ctx context.Context, request []byte) error {
	resourceSpans := slices.Collect(wire.Contents(request, wire.RequestItem))
	ctx, c.giveUp = context.WithCancel(ctx)
	defer c.giveUp()
	c.started, c.last = time.Now(), attempt{}
	switch err := upload.Send(ctx, c.otlp, resourceSpans...); {
	case c.last.failure == nil:
		return err
	case c.last.wait > 0:
		return fmt.Errorf("%w; it asks for a pause of %v, so raise --retry", c.last.failure, c.last.wait)
	default:
		return c.last.failure
	}
}
