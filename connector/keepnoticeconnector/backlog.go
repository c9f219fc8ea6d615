package keepnoticeconnector

import (
	"context"
	"time"

	"github.com/spanmark/spanmark/internal/collector/noticelog"
)

// maxDelay is how long a request waits for its notices to be taken.
const maxDelay = time.Second

// A backlog has the notices that their pipeline has not taken yet. The connector's lock guards it.
type backlog struct {
	// sending has those that the sender is offering, and waiting the later ones, the oldest first.
	sending, waiting []pending
	// made counts the notices so far. Those up to the count settled have been taken, or are lost.
	made, settled int
	// isHeldUp says that the pipeline has refused or been slow since the backlog was last empty.
	isHeldUp bool
	// changed is closed, and replaced, when settled or isHeldUp changes.
	changed chan struct{}
}

// beginSending makes the oldest notices those that are being sent, unless some are.
func (b *backlog) beginSending() {
	if len(b.sending) > 0 {
		return
	}
	size := min(len(b.waiting), maxBatch)
	b.sending, b.waiting = b.waiting[:size], b.waiting[size:]
	if len(b.waiting) == 0 {
		b.waiting = nil
	}
}

// take returns the oldest notices, and what settled will be once the pipeline has them.
func (b *backlog) take() (batch []noticelog.Entry, upTo int) {
	b.beginSending()
	for _, p := range b.sending {
		batch = append(batch, p.Entry)
	}
	return batch, b.made - len(b.waiting)
}

// unstored returns the notices that are only in memory. They are the latest, since all are stored at once.
func (b *backlog) unstored() (unstored []*pending) {
	for _, list := range [][]pending{b.sending, b.waiting} {
		first := len(list)
		for first > 0 && !list[first-1].isStored() {
			first--
		}
		for i := first; i < len(list); i++ {
			unstored = append(unstored, &list[i])
		}
	}
	return unstored
}

// enqueue adds a notice to the backlog. The caller holds c.mu, and then calls dropExcess.
func (c *noticeConnector) enqueue(p pending) {
	c.noticed.Put(p.TraceID, struct{}{})
	c.backlog.waiting = append(c.backlog.waiting, p)
	c.backlog.made++
}

// dropExcess has the oldest notices give way, since the rings are least likely to still have their spans.
func (c *noticeConnector) dropExcess(ctx context.Context) {
	excess := len(c.backlog.waiting) - c.cfg.MaxWaiting
	if excess <= 0 {
		return
	}
	c.forget(c.backlog.waiting[:excess])
	c.backlog.waiting = c.backlog.waiting[excess:]
	c.countLost(ctx, excess)
	c.status.Set(causeFull, errFull)
}

func (b *backlog) announceChange() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func (c *noticeConnector) noteSettled(upTo int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(c.backlog.sending)
	c.backlog.sending, c.backlog.settled = nil, upTo
	if upTo == c.backlog.made {
		c.backlog.isHeldUp = false
	}
	c.backlog.announceChange()
}

func (c *noticeConnector) noteHeldUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backlog.isHeldUp = c.backlog.settled < c.backlog.made
	c.backlog.announceChange()
}

// awaitSettled holds a request until the pipeline has the notices up to a count. So its sender
// still has the spans if the Collector is killed first, and the next run makes the notices anew.
// A pipeline that is held up delays no further request, and its notices are stored instead.
func (c *noticeConnector) awaitSettled(ctx context.Context, upTo int) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.backlog.settled < upTo {
			c.storeBacklog()
		}
	}()
	timeout := time.After(maxDelay)
	for {
		c.mu.Lock()
		isOver := c.backlog.settled >= upTo || c.backlog.isHeldUp
		changed := c.backlog.changed
		c.mu.Unlock()
		if isOver {
			return
		}
		select {
		case <-changed:
		case <-timeout:
			c.noteHeldUp()
			return
		case <-ctx.Done():
			return
		}
	}
}
