package recordingreceiver

import (
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/input"
)

// The bounds of the pause between the turns of a file that owes spans. The pause doubles
// while the spans are refused, since a pipeline with two exporters repeats them in the other.
const (
	minRetryPause = time.Second
	maxRetryPause = time.Hour
)

// A retry is the plan for a file whose last turn left spans owed. It is zero for any other
// file. It is not stored, so a restart tries at once.
type retry struct {
	// tried is the state of the file at that turn.
	tried stamp
	due   time.Time
	pause time.Duration
	// hasFailed is that of the turn.
	hasFailed bool
	// refused is the most spans that one turn had refused.
	refused int
}

// conclude follows the reading of a file, which ended with err.
func (t *turn) conclude(ctx context.Context, sum input.Summary, err error) {
	isOwed := t.hasFailed || t.refused > 0 || len(t.f.progress.Owed) > 0
	allAcknowledged := errors.Is(err, input.ErrNoSpans) && sum.Format.Name == input.Recording && !sum.Damaged
	isRead := err == nil || allAcknowledged
	t.f.readFault = nil
	if !isRead && !t.isOver(ctx) {
		t.r.fail(ctx, t.f, err)
	}
	switch {
	case isOwed:
		t.planRetry(ctx)
	case isRead:
		t.f.retry, t.f.refusal = retry{}, nil
		t.finish(ctx, sum)
	default:
		t.f.retry, t.f.refusal = retry{}, nil
	}
	t.r.reportStatus()
}

func (t *turn) planRetry(ctx context.Context) {
	t.f.failed = stamp{} // What came before a fault in the file is still owed.
	plan := &t.f.retry
	plan.tried, plan.hasFailed = stampOf(t.f.info), t.hasFailed
	switch {
	case t.hasFailed:
		plan.due = time.Now().Add(minRetryPause)
	case t.isDue:
		plan.pause = min(max(2*plan.pause, minRetryPause), maxRetryPause)
		plan.due = time.Now().Add(plan.pause)
	}
	if t.refused > plan.refused {
		if plan.refused == 0 {
			t.r.countFile(ctx, "refused")
		}
		t.r.metrics.ReceiverRecordingSpansDropped.Add(ctx, int64(t.refused-plan.refused))
		plan.refused = t.refused
	}
}

// finish follows the turn in which the pipeline has taken the last of a file.
func (t *turn) finish(ctx context.Context, sum input.Summary) {
	r, f := t.r, t.f
	stored := f.progress
	f.progress.Done, f.lastError = stampOf(f.info), ""
	// A process can add to its recording after Shutdown, so the next start looks at one
	// that the last pass has sent early.
	if t.isSettled {
		stored.Done = f.progress.Done
	}
	r.noteStoreError(r.store.save(ctx, f.path, stored))

	log := r.log.With(zap.String("path", f.path), zap.String("format", sum.Format.Name), zap.Int("spans", t.taken))
	if losses := sum.Losses(); len(losses) > 0 {
		log = log.With(zap.Strings("left_out", losses))
	}
	if sum.Withheld {
		log = log.With(zap.String("withheld", "attribute values and status messages; see reveal_attributes"))
	}
	if len(sum.Warnings) > 0 {
		log = log.With(zap.Stringers("warnings", sum.Warnings))
	}
	switch {
	case f.progress.Dropped > 0:
		log.Warn("The backend lacks spans of a file", zap.Int("rejected", f.progress.Dropped))
		r.countFile(ctx, "refused")
	case sum.Damaged:
		log.Warn("Sent what is intact of a damaged file")
		r.countFile(ctx, "damaged")
	default:
		isConfirmed := !f.progress.Unconfirmed && !sum.Unconfirmed
		log.Info("Sent a file", zap.Bool("confirmed", isConfirmed))
		if r.cfg.DeleteAfterSend && t.isSettled {
			r.deleteSent(f, isConfirmed)
		}
		r.countFile(ctx, "sent")
	}
}

func (r *recordingReceiver) deleteSent(f *file, isConfirmed bool) {
	if !isConfirmed {
		r.log.Warn("Keeping a file, since the backend is not known to have all of it; delete_after_send needs "+
			"the middleware delivery_receipt, and no queue, on each exporter", zap.String("path", f.path))
		return
	}
	if f.changed() {
		return
	}
	if err := os.Remove(f.path); err != nil {
		r.log.Warn("Cannot delete a file that was sent", zap.Error(err))
	}
}

// fail sets a file aside until it changes. A fault of the file system, such as
// a missing permission, may pass without that, so then it is tried again.
func (r *recordingReceiver) fail(ctx context.Context, f *file, err error) {
	if ctx.Err() != nil || isGone(f.path) {
		return
	}
	if _, transient := errors.AsType[syscall.Errno](err); transient {
		f.quietSince, f.readFault = time.Now(), err
	} else {
		f.failed = stampOf(f.info)
	}
	if f.lastError != err.Error() {
		f.lastError = err.Error()
		r.log.Warn("Cannot read a file", zap.String("path", f.path), zap.Error(err))
		r.countFile(ctx, "failed")
	}
}

func (r *recordingReceiver) countFile(ctx context.Context, outcome string) {
	r.metrics.ReceiverRecordingFilesRead.Add(ctx, 1, metric.WithAttributes(attribute.String("outcome", outcome)))
}
