package relay

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/metric"
)

// Grace is how long work that was cancelled has to end, and to say what it lost.
const Grace = time.Second

// Finish returns what finish does, which is to end soon after ctx. If it does
// not, as when a disk hangs, it is left running.
func Finish(ctx context.Context, finish func() error) error {
	done := make(chan error, 1)
	go func() { done <- finish() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(Grace):
		return fmt.Errorf("shutdown was cut short with work under way: %w", ctx.Err())
	}
}

// ErrClosed is not a permanent error, so senders retry.
var ErrClosed = errors.New("the processor has shut down")

// An Outlet is a processor's way to the next consumer, until shutdown.
type Outlet struct {
	next     func(context.Context, ptrace.Traces) error
	outgoing metric.Int64Counter
	ctx      context.Context
	cancel   context.CancelFunc
	closed   atomic.Bool
	// lastTaken is when next last accepted spans, in Unix nanoseconds.
	lastTaken atomic.Int64
}

// NewOutlet returns an Outlet that adds the spans that next accepts to outgoing.
func NewOutlet(next func(context.Context, ptrace.Traces) error, outgoing metric.Int64Counter) *Outlet {
	o := &Outlet{next: next, outgoing: outgoing}
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

// Context is for the sends that no request waits for. It ends when shutdown has
// run out of time.
func (o *Outlet) Context() context.Context { return o.ctx }

// ConsumeTraces passes td on.
func (o *Outlet) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if o.closed.Load() {
		return ErrClosed
	}
	spans := td.SpanCount() // Afterwards td is another's.
	err := o.next(ctx, td)
	if err == nil {
		o.outgoing.Add(ctx, int64(spans))
		o.lastTaken.Store(time.Now().UnixNano())
	}
	return err
}

// Linger gives an exporter's queue on disk the time to pick up the last spans: a
// second, and as long again as the flush that began at the given time. Such a queue
// is no longer read once its exporter shuts down, which follows at once on the
// processor's shutdown, so the spans would wait for a next run that may never come.
func (o *Outlet) Linger(flushBegan time.Time) {
	lastTaken := time.Unix(0, o.lastTaken.Load())
	until := lastTaken.Add(time.Second + max(lastTaken.Sub(flushBegan), 0))
	select {
	case <-time.After(time.Until(until)):
	case <-o.ctx.Done():
	}
}

// Close runs flush as [Finish] does, and then lets no more through, since the
// next consumer is shut down in turn. The timeout only ends [Outlet.Context]: a
// flush that takes longer can still save its spans in an exporter's queue.
func (o *Outlet) Close(ctx context.Context, timeout time.Duration, flush func() error) error {
	defer o.closed.Store(true)
	sending, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	context.AfterFunc(sending, o.cancel)
	return Finish(ctx, flush)
}
