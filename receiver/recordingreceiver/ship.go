package recordingreceiver

import (
	"bytes"
	"context"
	"errors"
	"os"
	"syscall"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// ship sends the spans of a file that the pipeline has not yet taken.
func (r *recordingReceiver) ship(ctx context.Context, f *file) {
	if r.shipClaimed(ctx, f) {
		return
	}
	before, err := r.verifiedProgress(ctx, f)
	if err != nil {
		r.fail(ctx, f, err)
		return
	}
	t := newTally()
	sum, err := r.read(ctx, f, func(td ptrace.Traces) error {
		removeSpans(td, func(s ptrace.Span) bool {
			t.add(s)
			return t.spans <= before.Spans
		})
		if td.SpanCount() == 0 {
			return nil
		}
		dropped, err := r.deliver(ctx, f, td)
		if err != nil {
			return err
		}
		before.Dropped += dropped
		f.progress = progress{Spans: t.spans, Digest: t.digest(), Dropped: before.Dropped}
		r.noteStoreError(r.store.save(ctx, f.path, f.progress))
		return nil
	})
	r.conclude(ctx, f, sum, sum.Spans-before.Spans, err)
}

// conclude follows the reading of a file, which ended with err.
func (r *recordingReceiver) conclude(ctx context.Context, f *file, sum input.Summary, sent int, err error) {
	allAcknowledged := errors.Is(err, input.ErrNoSpans) && sum.Format.Name == input.Recording && !sum.Damaged
	if err != nil && !allAcknowledged {
		r.fail(ctx, f, err)
		return
	}
	r.finish(ctx, f, sum, sent)
}

func (r *recordingReceiver) read(
	ctx context.Context, f *file, yield func(ptrace.Traces) error,
) (sum input.Summary, err error) {
	source := func(add func(otlpdata.Batch) error) (err error) {
		sum, err = input.NewReader(r.options).Read(ctx, f.path, add)
		return err
	}
	err = r.inRequests(source, yield)
	return sum, err
}

// inRequests gives yield the spans of a source, in batches of the configured size.
func (r *recordingReceiver) inRequests(source output.Source, yield func(ptrace.Traces) error) error {
	remeasured := func(add func(otlpdata.Batch) error) error {
		// The pipeline encodes with pdata, so that is how a batch is measured.
		return source(otlpdata.Decoding(func(td ptrace.Traces) error { return add(otlpdata.Decoded(td)) }))
	}
	return output.Requests(remeasured, r.cfg.MaxBatchBytes)(otlpdata.Decoding(yield))
}

var errFarEnough = errors.New("read far enough")

// verifiedProgress returns the file's progress if the file still begins with
// the spans that were taken, and otherwise none.
func (r *recordingReceiver) verifiedProgress(ctx context.Context, f *file) (progress, error) {
	if f.progress.Spans == 0 {
		return progress{}, nil
	}
	t := newTally()
	_, err := r.read(ctx, f, func(td ptrace.Traces) error {
		for s := range otlpdata.Spans(td) {
			t.add(s)
			if t.spans == f.progress.Spans {
				return errFarEnough
			}
		}
		return nil
	})
	switch {
	case bytes.Equal(t.digest(), f.progress.Digest):
		return f.progress, nil
	case err != nil && !errors.Is(err, errFarEnough) && !errors.Is(err, input.ErrNoSpans):
		return progress{}, err
	}
	r.log.Info("A file no longer begins with the spans that were sent; sending all of it", zap.String("path", f.path))
	return progress{}, nil
}

func (r *recordingReceiver) finish(ctx context.Context, f *file, sum input.Summary, sent int) {
	f.progress.Done, f.lastError = stampOf(f.info), ""
	r.noteStoreError(r.store.save(ctx, f.path, f.progress))

	log := r.log.With(zap.String("path", f.path), zap.String("format", sum.Format.Name), zap.Int("spans", sent))
	if losses := sum.Losses(); len(losses) > 0 {
		log = log.With(zap.Strings("left_out", losses))
	}
	if sum.Withheld {
		log = log.With(zap.String("withheld", "attribute values and status messages; see reveal_attributes"))
	}
	if len(sum.Warnings) > 0 {
		log = log.With(zap.Stringers("warnings", sum.Warnings))
	}
	if sum.Damaged {
		log.Warn("Sent what is intact of a damaged file")
		r.countFile(ctx, "damaged")
		return
	}
	log.Info("Sent a file")
	if r.cfg.DeleteAfterSend && f.progress.Dropped == 0 && !f.changed() {
		if err := os.Remove(f.path); err != nil {
			log.Warn("Cannot delete a file that was sent", zap.Error(err))
		}
	}
	r.countFile(ctx, "sent")
}

// fail sets a file aside until it changes. A fault of the file system, such as
// a missing permission, may pass without that, so then it is tried again.
func (r *recordingReceiver) fail(ctx context.Context, f *file, err error) {
	if ctx.Err() != nil || isGone(f.path) {
		return
	}
	if _, transient := errors.AsType[syscall.Errno](err); transient {
		f.quietSince = time.Now()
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

// removeSpans also removes the resources that it leaves without spans. Empty
// scopes stay, since they may hold the schemas of events.
func removeSpans(td ptrace.Traces, remove func(ptrace.Span) bool) {
	td.ResourceSpans().RemoveIf(func(rs ptrace.ResourceSpans) bool {
		left := 0
		for _, ss := range rs.ScopeSpans().All() {
			ss.Spans().RemoveIf(remove)
			left += ss.Spans().Len()
		}
		return left == 0
	})
}
