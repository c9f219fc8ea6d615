package keepnoticeconnector

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/noticelog"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

const (
	// maxBatch keeps a batch, of about 100 bytes a notice, well under Kafka's default of 1 MB.
	maxBatch = 4096
	// maxPause bounds the time between two tries. It is short, since the rings go on wrapping.
	maxPause = time.Second
	// patience is how long the next consumer may take over a batch before the status says so.
	patience = 10 * time.Second

	// The causes of a bad status.
	causeRefused = "refused"
	causeStuck   = "stuck"
	causeFull    = "full"
)

var (
	errStuck = errors.New("the pipeline of the notices does not answer")
	errFull  = errors.New("more notices wait than max_waiting, and the oldest are lost")
)

// sendUntilClosed passes the backlog on. It returns once that is empty at shutdown, or ctx ends.
func (c *noticeConnector) sendUntilClosed(ctx context.Context) {
	for {
		batch, upTo, isClosing := c.takeBatch()
		switch {
		case len(batch) > 0:
			if !c.deliver(ctx, batch) {
				c.giveUp(ctx)
				return
			}
			c.noteSettled(upTo)
		case isClosing:
			return
		default:
			<-c.wake
		}
	}
}

func (c *noticeConnector) takeBatch() (batch []noticelog.Entry, upTo int, isClosing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, upTo = c.backlog.take()
	if len(batch) == 0 {
		c.status.Set(causeFull, nil)
	}
	return batch, upTo, c.isClosing
}

// deliver tries until the batch is accepted or refused for good. It returns false if ctx ends first.
func (c *noticeConnector) deliver(ctx context.Context, batch []noticelog.Entry) bool {
	var retry backoff.Backoff
	for ctx.Err() == nil {
		err := c.offer(ctx, batch)
		c.status.Set(causeRefused, err)
		if err == nil {
			c.telemetry.ConnectorKeepNoticeSent.Add(ctx, int64(len(batch)))
			return true
		}
		if consumererror.IsPermanent(err) {
			c.countLost(ctx, len(batch))
			return true
		}
		c.noteHeldUp()
		retry.Note(err)
		select {
		case <-time.After(min(retry.Left(), maxPause)):
		case <-ctx.Done():
		}
	}
	return false
}

// offer encodes the batch anew for each try, since the next consumer may keep or change what it gets.
func (c *noticeConnector) offer(ctx context.Context, batch []noticelog.Entry) error {
	outcome := make(chan error, 1)
	go func() { outcome <- c.next.ConsumeLogs(ctx, noticelog.Encode(batch)) }()
	defer c.status.Set(causeStuck, nil)
	for {
		select {
		case err := <-outcome:
			return err
		case <-time.After(patience):
			c.status.Set(causeStuck, errStuck)
		case <-ctx.Done(): // Kafka's exporter goes on waiting for its broker.
			return ctx.Err()
		}
	}
}

// giveUp leaves the backlog to the next run, and counts what is not stored as lost.
func (c *noticeConnector) giveUp(ctx context.Context) {
	c.mu.Lock()
	c.storeBacklog()
	lost := len(c.backlog.unstored())
	c.backlog.sending, c.backlog.waiting = nil, nil
	c.mu.Unlock()
	if lost == 0 {
		c.log.Warn("Notices stay in the storage, and are passed on when the Collector starts again")
		return
	}
	c.countLost(context.WithoutCancel(ctx), lost)
	c.log.Error("Notices are lost, since their pipeline did not take them before shutdown", zap.Int("notices", lost))
}
