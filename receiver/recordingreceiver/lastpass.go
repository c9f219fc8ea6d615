package recordingreceiver

import (
	"context"
	"time"

	"go.uber.org/zap"
)

// lastPassPause is the time between the scans of the last pass.
const lastPassPause = 100 * time.Millisecond

// isStopping reports whether shutdown has begun.
func (r *recordingReceiver) isStopping() bool { return r.running.Err() != nil }

// lastPass sends what it can before ctx ends, since the folder may go with the Collector.
// It ends sooner if nothing is worth waiting for.
func (r *recordingReceiver) lastPass(ctx context.Context) {
	r.log.Info("Making a last pass", zap.Duration("shutdown_timeout", r.cfg.ShutdownTimeout))
	for _, f := range r.files {
		f.retry.due = time.Time{}
	}
	for {
		held := r.poll(ctx)
		if !r.isWorthWaiting(held) || !sleep(ctx, lastPassPause) {
			break
		}
	}
	for _, f := range r.files {
		if f.isUnsent() && !isGone(f.path) {
			r.log.Info("Stopping before a file was sent", zap.String("path", f.path))
		}
	}
}

// isWorthWaiting reports whether a later scan of the last pass could send more.
func (r *recordingReceiver) isWorthWaiting(held heldFiles) bool {
	// A program may have got its signal together with the Collector. But it may also run
	// on, so it gets half the time, which leaves the other half for its spans.
	if held.live > 0 && time.Until(r.deadline) > r.cfg.ShutdownTimeout/2 {
		return true
	}
	for _, f := range held.settling {
		if f.readFault == nil && f.quietSince.Add(r.cfg.Settle).Before(r.deadline) {
			return true
		}
	}
	for _, f := range r.files {
		if f.retry.hasFailed && f.isUnsent() {
			return true
		}
	}
	return false
}
