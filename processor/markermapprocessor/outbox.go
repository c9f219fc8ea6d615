package markermapprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/relay"
)

// A batch is mapped markers that the next consumer has yet to accept.
type batch struct {
	// encoded is what is tried again, since a consumer may change what it is
	// given even if it fails.
	encoded []byte
	// live saves decoding for the first try, if the outbox is short.
	live    *ptrace.Traces
	markers forms
	made    time.Time
}

// liveShare is the part of the cap up to which outboxes keep batches decoded
// too, at several times their encoded size.
const liveShare = 16

// enqueue takes a batch from the stream, whose caller holds t.mu.
func (t *tenant) enqueue(td ptrace.Traces) {
	stats := t.stream.Stats()
	total := forms{stats.Spans, stats.Events}
	b := &batch{markers: forms{total.spans - t.assigned.spans, total.events - t.assigned.events}, made: time.Now()}
	t.assigned = total
	b.encoded, _ = (&ptrace.ProtoMarshaler{}).MarshalTraces(td) // It has no way to fail.
	if t.p.addOutboxBytes(len(b.encoded)) < t.p.maxBytes()/liveShare {
		b.live = &td
	}
	t.outbox = append(t.outbox, b)
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// send sends the outbox in order, and stops at an error that may pass.
func (t *tenant) send(ctx context.Context, atShutdown bool) error {
	for {
		t.mu.Lock()
		if len(t.outbox) == 0 {
			t.mu.Unlock()
			return nil
		}
		b := t.outbox[0]
		t.mu.Unlock()

		err := b.sendWith(ctx, t.p)
		// Once shutdown has run out of time, every batch still gets its one try.
		givenUp := consumererror.IsPermanent(err) || time.Since(b.made) >= t.p.config.RetryFor || atShutdown && ctx.Err() != nil
		switch {
		case err == nil:
			b.markers.addTo(t.p.metrics.ProcessorMarkerMapWritten)
		case !givenUp:
			t.p.logger.Warn("The next consumer refused mapped markers; will retry", zap.Error(err))
			return err
		default:
			t.lose(b, err, atShutdown)
		}

		t.mu.Lock()
		t.outbox[0], t.outbox = nil, t.outbox[1:]
		t.mu.Unlock()
		t.p.addOutboxBytes(-len(b.encoded))
	}
}

func (b *batch) sendWith(ctx context.Context, p *markerProcessor) error {
	if td := b.live; td != nil {
		b.live = nil
		return p.next.ConsumeTraces(ctx, *td)
	}
	td, err := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(b.encoded)
	if err != nil {
		return consumererror.NewPermanent(err)
	}
	return p.next.ConsumeTraces(ctx, td)
}

func (t *tenant) lose(b *batch, err error, atShutdown bool) {
	lost := b.markers.spans + b.markers.events
	b.markers.addTo(t.p.metrics.ProcessorMarkerMapLost)
	t.p.logger.Error("Mapped markers are lost: the next consumer did not take them", zap.Int64("markers", lost), zap.Error(err))
	if atShutdown {
		t.p.lostAtShutdown.Add(lost)
	}
}

// drain sends the outbox at shutdown, retrying until ctx ends.
func (t *tenant) drain(ctx context.Context) {
	for t.send(ctx, true) != nil {
		select {
		case <-ctx.Done():
		case <-time.After(relay.MinBackoff):
		}
	}
}
