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
	// waiting has those that the sender has not offered yet, the oldest first.
	waiting []noticelog.Entry
	// made counts the notices so far. Those up to the count settled have been taken, or are lost.
	made, settled int
	// isHeldUp says that the pipeline has refused or been slow since the backlog was last empty.
	isHeldUp bool
	// changed is closed, and replaced, when settled or isHeldUp changes.
	changed chan struct{}
}

// take returns the oldest notices, and what settled will be once the pipeline has them.
func (b *backlog) take(limit int) (batch []noticelog.Entry, upTo int) {
	size := min(len(b.waiting), limit)
	batch, b.waiting = b.waiting[:size], b.waiting[size:]
	if len(b.waiting) == 0 {
		b.waiting = nil
	}
	return batch, b.made - len(b.waiting)
}

func (b *backlog) announceChange() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func (c *noticeConnector) noteSettled(upTo int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.backlog.settled = upTo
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
// A pipeline that is held up delays no further request.
func (c *noticeConnector) awaitSettled(ctx context.Context, upTo int) {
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
