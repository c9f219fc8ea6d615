// Package export sends what a recorder's buffer holds.
//
// One goroutine works in passes. A pass copies what is new in the ring, gives
// the markers to the mapper (or writes them as marker spans), adds to each span
// the events that the mapper held for it, and sends requests of bounded size. A
// span record is already OTLP, so it is only copied. While the backend is slow
// the pass takes longer and the ring overwrites, and counts, what is unread: so
// memory is bounded by one copy of the ring and the mapper's caps.
package export

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
)

// Config says what to drain, and where to.
type Config struct {
	Buffer     *ring.Buffer
	Dictionary *record.Dictionary
	Resource   *resource.Resource

	Clients   []otlptrace.Client
	Exporters []sdktrace.SpanExporter
	// Unmapped sends markers as marker spans.
	Unmapped bool
	// Blocking says that the buffer's writers wait for the drain.
	Blocking bool

	// Period is the longest time between passes, and Timeout bounds a request.
	Period, Timeout time.Duration
	// MaxSpans bounds the spans in a request, if it is positive.
	MaxSpans int
}

// A Drain exports until it is shut down.
type Drain struct {
	buffer  *ring.Buffer
	sender  *sender
	markers markers
	flight  flight

	flushes chan flush
	cancel  context.CancelFunc
	done    chan struct{}

	reports  rate.Sometimes
	reported ring.Counts
}

// A mode says how much of what the mapper holds a pass sends.
type mode int

const (
	due mode = iota
	complete
	final
)

type flush struct {
	ctx    context.Context
	mode   mode
	result chan error
}

// Start starts the clients and the drain.
func Start(c Config) (*Drain, error) {
	ctx, cancel := context.WithCancel(context.Background())
	for i, client := range c.Clients {
		if err := client.Start(ctx); err != nil {
			for _, started := range c.Clients[:i] {
				err = errors.Join(err, started.Stop(ctx))
			}
			cancel()
			return nil, fmt.Errorf("starting the OTLP client: %w", err)
		}
	}
	d := &Drain{
		buffer: c.Buffer, sender: newSender(ctx, c), flushes: make(chan flush),
		cancel: cancel, done: make(chan struct{}),
		reports: rate.Sometimes{Interval: 10 * time.Second},
	}
	d.flight.granted.Limit, d.flight.kept.Limit = rememberedTraces, rememberedTraces
	d.markers.init(c, d.sender)
	go d.run(ctx, c.Period)
	return d, nil
}

func (d *Drain) run(ctx context.Context, period time.Duration) {
	defer close(d.done)
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case f := <-d.flushes:
			if f.mode == final {
				f.result <- errors.Join(d.pass(final), d.sender.stop(f.ctx))
				return
			}
			f.result <- d.pass(f.mode)
			continue
		case <-ctx.Done():
			// Shutdown gave up waiting. This pass only counts what is left.
			_ = errors.Join(d.pass(final), d.sender.stop(ctx))
			return
		case <-ticker.C:
		case <-d.buffer.Due():
		}
		if err := d.pass(due); err != nil {
			d.sender.reports.Do(func() { d.sender.handle(err) })
		}
	}
}

// pass returns the first error of its requests.
func (d *Drain) pass(m mode) error {
	d.markers.beginPass(m)
	d.flight.revisit(d.buffer, d.sender.Dictionary, d.take)
	d.buffer.Drain(d.take)
	d.flight.endPass(d.sender)
	d.markers.endPass(m)
	err := d.sender.endPass()
	if m == final {
		d.buffer.EndDrain()
		d.reportLoss()
	} else if d.lost() != d.reported {
		d.reports.Do(d.reportLoss)
	}
	return err
}

func (d *Drain) take(r ring.Record) {
	if s, ok := record.AsSpan(r.Payload); ok {
		if flags, wanted := d.flight.wantsSpan(d.buffer, s); wanted {
			d.markers.addRecorded(s, flags, r.Position)
		}
	} else if m, ok := record.AsMarker(r.Payload); ok && d.flight.wantsMarker(m) {
		d.markers.add(m, r.Position)
	}
}

// Flush exports all that had ended before the call.
func (d *Drain) Flush(ctx context.Context) error { return d.flush(ctx, complete) }

// Shutdown exports all that is held, and stops the clients and exporters.
func (d *Drain) Shutdown(ctx context.Context) error {
	defer d.cancel()
	return d.flush(ctx, final)
}

func (d *Drain) flush(ctx context.Context, m mode) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	result := make(chan error, 1)
	select {
	case d.flushes <- flush{ctx, m, result}:
	case <-d.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Counts says what became of the records that the drain has read.
type Counts struct {
	Exported, Failed ring.Counts
	// Added are those that it took on and the buffer does not count: unsampled
	// ones, and intervals that it exported without their end.
	Added ring.Counts
}

// Counts may be called at any time.
func (d *Drain) Counts() Counts {
	added := d.flight.taken.Load().Plus(d.markers.unended.Load())
	return Counts{d.sender.exported.Load(), d.sender.failed.Load(), added}
}

func (d *Drain) lost() ring.Counts {
	status := d.buffer.Status()
	return status.Overwritten.Plus(status.Dropped).Plus(d.sender.failed.Load())
}

func (d *Drain) reportLoss() {
	lost := d.lost()
	if lost == d.reported {
		return
	}
	status, failed := d.buffer.Status(), d.sender.failed.Load()
	d.sender.handle(fmt.Errorf("spanmark: lost %d spans and %d markers so far: "+
		"%d overwritten before export, %d without room in the buffer, %d in failed exports",
		lost.Spans, lost.Markers, status.Overwritten.Total(), status.Dropped.Total(), failed.Total()))
	d.reported = lost
}
