package recordingreceiver

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/cli/output"
	"github.com/spanmark/spanmark/internal/collector/refusal"
	"github.com/spanmark/spanmark/internal/input"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/internal/recorder/rundir"
)

// ship gives a file a turn, unless another process has claimed it.
func (r *recordingReceiver) ship(ctx context.Context, f *file) (isHeld bool) {
	t := &turn{r: r, f: f, isDue: !time.Now().Before(f.retry.due), isSettled: r.isSettled(f)}
	var sum input.Summary
	claim, err := claimOf(f.path)
	switch {
	case errors.Is(err, rundir.ErrHeld):
		return true
	case err == nil:
		t.isDue = true // A claimed file does not tell what was offered before from what is new.
		sum, err = t.sendClaimed(ctx, claim)
	default:
		sum, err = t.sendCounted(ctx)
	}
	t.conclude(ctx, sum, err)
	return false
}

// sendCounted sends the spans of a file that the pipeline has not yet taken, by the file's
// progress, and stores that after each batch.
func (t *turn) sendCounted(ctx context.Context) (input.Summary, error) {
	r, f := t.r, t.f
	if err := r.verifyProgress(ctx, f); err != nil {
		return input.Summary{}, err
	}
	read := newTally()
	return r.read(ctx, f, func(td ptrace.Traces) error {
		batch := spanRange{From: read.spans, To: read.spans + td.SpanCount()}
		for s := range otlpdata.Spans(td) {
			read.add(s)
		}
		for _, owed := range f.progress.owedIn(batch) {
			if !t.isDue || t.isOver(ctx) {
				break
			}
			if left := t.deliverPart(ctx, td, batch, owed); !slices.Equal(left, []spanRange{owed}) {
				f.progress.replaceOwed(owed, left)
				r.noteStoreError(r.store.save(ctx, f.path, f.progress))
			}
		}
		if t.isOver(ctx) {
			return errTurnOver
		}
		fresh := spanRange{From: max(batch.From, f.progress.Spans), To: batch.To}
		if fresh.isEmpty() {
			return nil
		}
		f.progress.Owed = append(f.progress.Owed, t.deliverPart(ctx, td, batch, fresh)...)
		f.progress.Spans, f.progress.Digest = read.spans, read.digest()
		r.noteStoreError(r.store.save(ctx, f.path, f.progress))
		return nil
	})
}

// deliverPart delivers a part of td, which has the file's spans in the range batch. It returns
// what is still owed of the part.
func (t *turn) deliverPart(ctx context.Context, td ptrace.Traces, batch, part spanRange) (owed []spanRange) {
	td = refusal.Cut(td, refusal.Range{From: part.From - batch.From, To: part.To - batch.From})
	taken := t.deliver(ctx, td)
	for _, left := range untaken(td.SpanCount(), taken) {
		owed = append(owed, spanRange{From: part.From + left.From, To: part.From + left.To})
	}
	return owed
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
	return output.Requests(remeasured, r.cfg.MaxBatchBytes)(otlpdata.Decoding(func(td ptrace.Traces) error {
		if td.SpanCount() == 0 {
			return nil
		}
		return yield(td)
	}))
}

var errFarEnough = errors.New("read far enough")

// verifyProgress forgets a file's progress unless the file still begins with the spans
// that were offered.
func (r *recordingReceiver) verifyProgress(ctx context.Context, f *file) error {
	if f.progress.Spans == 0 {
		f.progress = progress{}
		return nil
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
		f.progress.Done = stamp{}
		return nil
	case err != nil && !errors.Is(err, errFarEnough) && !errors.Is(err, input.ErrNoSpans):
		return err
	}
	r.log.Info("A file no longer begins with the spans that were sent; sending all of it", zap.String("path", f.path))
	f.progress = progress{}
	return nil
}
