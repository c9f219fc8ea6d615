package markermapprocessor

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// A batch is mapped markers that the next consumer has yet to accept.
type batch struct {
	*pdatamap.Batch
	made time.Time
}

func (b batch) markers() forms { return forms{b.Spans, b.Events} }

// enqueue takes a batch from the stream, in a call of update.
func (t *tenant) enqueue(b *pdatamap.Batch) {
	t.outbox = append(t.outbox, batch{b, time.Now()})
	t.enqueued += b.Size()
	t.Wake()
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

		err := t.p.next.ConsumeTraces(ctx, b.Traces())
		expired := t.p.config.RetryFor > 0 && time.Since(b.made) >= t.p.config.RetryFor
		// Once shutdown has run out of time, every batch that is not stored still gets its one try.
		outOfTime := atShutdown && ctx.Err() != nil && t.p.journal == nil
		givenUp := consumererror.IsPermanent(err) || expired || outOfTime
		switch {
		case err == nil:
			b.markers().addTo(t.p.metrics.ProcessorMarkerMapWritten)
			t.p.status.Set(cannotForward, nil)
		case !givenUp:
			t.p.status.Set(t.Name(), fmt.Errorf("the next consumer refuses mapped markers: %w", err))
			return err
		default:
			t.lose(b, err, atShutdown)
		}
		t.p.status.Set(t.Name(), nil)

		t.mu.Lock()
		t.outbox[0] = batch{}
		t.outbox = t.outbox[1:]
		done := t.ledger.take(b.Markers)
		t.mu.Unlock()
		t.p.journal.Done(done)
		t.p.addOutboxBytes(-b.Size())
		b.Recycle()
	}
}

func (t *tenant) lose(b batch, err error, atShutdown bool) {
	lost := b.Spans + b.Events
	b.markers().addTo(t.p.metrics.ProcessorMarkerMapLost)
	t.p.logger.Error("Mapped markers are lost: the next consumer did not take them",
		zap.Int64("markers", lost), zap.Error(relay.WithoutSecrets(err)))
	if atShutdown {
		t.AddLostAtShutdown(lost)
	}
}

// drain sends the outbox at shutdown, retrying until ctx ends. What is stored can wait for the next run.
func (t *tenant) drain(ctx context.Context) {
	for t.send(ctx, true) != nil {
		if t.p.journal != nil && ctx.Err() != nil {
			t.p.logger.Warn("Markers stay in the storage, and are sent when the Collector starts again")
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(backoff.MinPause):
		}
	}
}
