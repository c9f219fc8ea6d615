package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// This file sends the markers of [Config.Pending]. The quickest destination sets their pace, as a
// program's own spans do not wait for the slowest either.

// checkProgress reports whether any destination has no request that waits to be sent, and has
// answered all that it had at the last call.
func (e *Export) checkProgress() (keepsUp bool) {
	for _, d := range e.destinations {
		keepsUp = d.outbox.checkProgress() || keepsUp
	}
	return keepsUp
}

func (o *outbox) checkProgress() (keepsUp bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	hasOldRequest := o.usual.hasUpTo(o.numberAtLastCheck)
	o.numberAtLastCheck = o.lastNumber
	// A shutdown moves the markers itself, so that none enters the ring behind its last pass.
	isShuttingDown := o.closed || slices.ContainsFunc(o.watches, func(w *watch) bool { return w.isFinal })
	return len(o.usual.waiting) == 0 && !hasOldRequest && !isShuttingDown
}

var errNoRoom = errors.New("the buffer has no room for the waits and pauses that are yet to enter it")

// flushWithPending makes a pass for a watch. Then it sends the markers that are pending, part by part.
// A refusal does not end that.
func (d *destination) flushWithPending(ctx context.Context, w *watch) error {
	queue := d.export.config.Pending
	sent, _ := queue.Counts()
	err := d.flush(ctx, complete, w)
	moved, waiting := queue.Counts()
	for due := moved + waiting; sent < due && d.outbox.goesOnAfter(w); {
		select {
		case <-queue.Move(sent):
		case <-time.After(w.patience):
			return errors.Join(err, errNoRoom)
		case <-ctx.Done():
			return errors.Join(err, ctx.Err())
		}
		sent, _ = queue.Counts()
		w = d.outbox.watch(ctx, w.patience, false)
		err = cmp.Or(err, d.flush(ctx, complete, w))
	}
	return err
}

// goesOnAfter reports whether all requests of a watch got their fate, and the outbox takes more.
func (o *outbox) goesOnAfter(w *watch) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !w.gaveUp && !o.closed
}

// sendLastPending comes before the last pass, and leaves that a quarter of the time. The
// shutdown's own watch sees what fails meanwhile.
func (d *destination) sendLastPending(ctx context.Context, patience time.Duration) {
	c := &d.export.config
	mayFindMore := c.Hooks != nil && c.Hooks.Explainer() != nil
	if _, waiting := c.Pending.Counts(); waiting == 0 && !mayFindMore {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, halfOfWhatIsLeft(ctx)*3/2)
	defer cancel()
	_ = d.flushWithPending(ctx, d.outbox.watch(ctx, patience, false))
}

// closePending has the markers that are still pending count as recorded, and so as unsent.
func (e *Export) closePending() error {
	left := e.config.Pending.Close()
	e.neverMoved.Add(left)
	if left.Markers > 0 {
		return fmt.Errorf("%d waits and pauses were yet to be exported", left.Markers)
	}
	return nil
}
