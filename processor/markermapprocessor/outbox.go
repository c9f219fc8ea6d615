package markermapprocessor

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// A batch is mapped markers that the next consumer has yet to accept.
type batch struct {
	// Batch is nil if there is only something to store.
	*pdatamap.Batch
	made time.Time
	// With storage, the first batch of an update has before, and the last has after: see [mapper.Changes].
	before, after *mapper.Edit
	// size is the memory of all that.
	size int64
}

func (b batch) markers() forms { return forms{b.Spans, b.Events} }

// enqueue takes a batch from the stream, in a call of update.
func (t *tenant) enqueue(b *pdatamap.Batch) {
	t.outbox = append(t.outbox, batch{Batch: b, made: time.Now(), size: b.Size()})
	t.enqueued += b.Size()
	t.Wake()
}

// enqueueChanges adds the stream's changes to the batches from an index on, in a call of update.
func (t *tenant) enqueueChanges(first int) {
	changes := t.stream.TakeChanges()
	size := changes.Before.Size() + changes.After.Size()
	if first == len(t.outbox) {
		if size == 0 {
			return
		}
		t.outbox = append(t.outbox, batch{})
		t.Wake()
	}
	t.outbox[first].before = &changes.Before
	last := &t.outbox[len(t.outbox)-1]
	last.after = &changes.After
	last.size += size
	t.enqueued += size
}

// send sends the outbox in order, and stops at an error that may pass.
func (t *tenant) send(ctx context.Context, atShutdown bool) error {
	for {
		b, ok := t.nextBatch()
		if !ok {
			return nil
		}
		if b.Batch != nil {
			if err := t.deliver(ctx, b, atShutdown); err != nil {
				return err
			}
		}
		t.settle(b)
	}
}

// nextBatch returns the oldest batch, if any, and stores what has to be stored before it is sent.
func (t *tenant) nextBatch() (b batch, ok bool) {
	t.mu.Lock()
	if len(t.outbox) == 0 {
		t.mu.Unlock()
		return b, false
	}
	b = t.outbox[0]
	t.outbox[0].before = nil
	t.mu.Unlock()
	if b.before != nil {
		t.store(b.before, nil)
	}
	return b, true
}

// settle takes the oldest batch out of the outbox. The markers of an update leave the storage together.
func (t *tenant) settle(b batch) {
	t.mu.Lock()
	t.outbox[0] = batch{}
	t.outbox = t.outbox[1:]
	if b.Batch != nil {
		t.sent = append(t.sent, t.ledger.take(b.Markers)...)
		b.Recycle()
	}
	t.mu.Unlock()
	if b.after != nil {
		t.store(b.after, t.sent)
		t.sent = nil
	}
	t.p.addOutboxBytes(-b.size)
}

// store makes an edit to the storage, and removes the markers that were sent in the same write.
func (t *tenant) store(edit *mapper.Edit, sent []journal.Ticket) {
	t.mu.Lock()
	notes, done := t.ledger.resolve(edit)
	t.mu.Unlock()
	t.p.journal.Apply(notes, append(sent, done...))
}

// deliver returns nil if the next consumer has taken the batch, or if it is given up.
func (t *tenant) deliver(ctx context.Context, b batch, atShutdown bool) error {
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
	return nil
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
