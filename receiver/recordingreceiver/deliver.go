package recordingreceiver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/refusal"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/receipt"
)

const (
	// patience is how long a turn waits for a pipeline that fails. After that, each batch
	// gets one try, so that one which always fails does not hold up the others.
	patience = 30 * time.Second
	// maxFailures is how many batches in a row may fail so. Then the fault is not theirs,
	// and the turn is over.
	maxFailures = 3
)

var (
	errTurnOver = errors.New("the file's turn is over")
	errFailed   = errors.New("the pipeline keeps failing")
)

// A turn is one reading of a file, in which its batches are offered to the pipeline.
// A span is taken, or else it stays owed: because it was refused, which may be its own
// fault, or because its batch failed, which is the pipeline's or the backend's.
type turn struct {
	r *recordingReceiver
	f *file
	// isDue says that it is time to offer again what earlier turns left owed.
	isDue bool
	// isSettled says that the file has been unchanged for the setting settle.
	isSettled bool

	// taken and refused count spans.
	taken, refused int
	hasFailed      bool
	failuresInARow int
	// patienceEnds is zero until the first failure.
	patienceEnds time.Time
}

// A delivery is a part of a batch that was taken, and is not to be offered again.
type delivery struct {
	part refusal.Range
	// isConfirmed says that every backend is known to have every span.
	isConfirmed bool
	// rejected counts the spans that a backend left out, without saying which.
	rejected int
}

func (t *turn) isOver(ctx context.Context) bool {
	return ctx.Err() != nil || t.failuresInARow >= maxFailures
}

// deliver offers a batch, and in halves what the backend refuses of it. It returns the parts
// that were taken, in order.
func (t *turn) deliver(ctx context.Context, batch ptrace.Traces) (taken []delivery) {
	var lastRefusal error
	refusedWhole := 0 // The spans of the parts that halving cannot help.
	refused, _ := refusal.Narrow(batch.SpanCount(), func(part refusal.Range) refusal.Outcome {
		d, err := t.persist(ctx, refusal.Cut(batch, part))
		switch {
		case err == nil:
			d.part = part
			taken = append(taken, d)
			return refusal.Settled
		case errors.Is(err, errFailed):
			return refusal.Failed
		}
		lastRefusal = err
		if refusal.IsAnswer(err) {
			return refusal.Refused
		}
		refusedWhole += part.Len()
		return refusal.Settled
	})
	if refused+refusedWhole > 0 {
		t.refused += refused + refusedWhole
		t.r.noteRefusal(t.f, lastRefusal)
	}
	slices.SortFunc(taken, func(a, b delivery) int { return cmp.Compare(a.part.From, b.part.From) })
	return taken
}

// untaken returns what is left of a batch of so many spans, beside the parts that deliver returned.
func untaken(spans int, taken []delivery) []refusal.Range {
	var left []refusal.Range
	from := 0
	for _, d := range taken {
		left = append(left, refusal.Range{From: from, To: d.part.From})
		from = d.part.To
	}
	left = append(left, refusal.Range{From: from, To: spans})
	return slices.DeleteFunc(left, func(part refusal.Range) bool { return part.Len() == 0 })
}

// persist offers spans until the pipeline takes or refuses them. If patience ends first, it
// returns errFailed.
func (t *turn) persist(ctx context.Context, td ptrace.Traces) (delivery, error) {
	var retry backoff.Backoff
	for !t.isOver(ctx) {
		d, err := t.offer(ctx, td)
		if err == nil {
			t.noteTaken(ctx, td, d)
			return d, nil
		}
		if ctx.Err() != nil {
			break
		}
		if consumererror.IsPermanent(err) && !refusal.DeniesAccess(err) {
			return delivery{}, err
		}
		t.r.noteRefusal(t.f, err)
		retry.Note(err)
		if !t.wait(retry.Left()) {
			break
		}
	}
	t.hasFailed = true
	t.failuresInARow++
	return delivery{}, errFailed
}

// wait reports whether it has waited. It does not if patience has ended, or shutdown has begun.
func (t *turn) wait(pause time.Duration) bool {
	if t.patienceEnds.IsZero() {
		t.patienceEnds = time.Now().Add(patience)
	}
	return time.Now().Before(t.patienceEnds) && sleep(t.r.running, pause)
}

// offer gives a batch to the pipeline once.
func (t *turn) offer(ctx context.Context, td ptrace.Traces) (delivery, error) {
	r, spans := t.r, td.SpanCount()
	// The pipeline owns what it is given, even if it then fails.
	offered := ptrace.NewTraces()
	td.CopyTo(offered)
	answers := receipt.New(td)

	op := r.report.StartTracesOp(ctx)
	err := r.next.ConsumeTraces(receipt.NewContext(op, answers), offered)
	r.report.EndTracesOp(op, "file", spans, err)
	if err != nil {
		return delivery{}, err
	}

	rejected, reason := answers.Rejected()
	if rejected == spans { // Then another try repeats nothing.
		return delivery{}, consumererror.NewPermanent(fmt.Errorf("the backend rejected every span: %q", reason))
	}
	if rejected > 0 {
		r.log.Error("The backend rejected some spans, and does not say which; the file stays",
			zap.String("path", t.f.path), zap.Int("spans", rejected), zap.String("reason", reason))
		return delivery{rejected: rejected}, nil
	}
	isConfirmed := r.exporters > 0 && answers.Confirmations() >= r.exporters
	return delivery{isConfirmed: isConfirmed}, nil
}

func (t *turn) noteTaken(ctx context.Context, td ptrace.Traces, d delivery) {
	t.failuresInARow = 0
	t.taken += td.SpanCount() - d.rejected
	t.f.progress.Dropped += d.rejected
	if !d.isConfirmed {
		t.f.progress.Unconfirmed = true
	}
	t.r.metrics.ReceiverRecordingSpansUnfinished.Add(ctx, countUnfinished(td))
	if d.rejected > 0 {
		t.r.metrics.ReceiverRecordingSpansDropped.Add(ctx, int64(d.rejected))
	}
}

func countUnfinished(td ptrace.Traces) (n int64) {
	for s := range otlpdata.Spans(td) {
		if v, ok := s.Attributes().Get(marker.KeyUnfinished); ok && v.Bool() {
			n++
		}
	}
	return n
}
