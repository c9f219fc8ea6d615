package slowphaseprocessor

import (
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// release judges the traces and sends them on, or counts them as lost.
func (t *tenant) release(traces []*heldTrace) {
	batches := bytrace.Batches(partsOf(traces))
	annotate, first := t.judge(batches)
	deadline := time.Now().Add(t.p.config.RetryFor)
	for _, batch := range batches {
		err := t.retry(deadline, func() error {
			td, err := decodeUnless(first, batch)
			// A consumer may change what it is given even if it fails, so a second try decodes again.
			first = nil
			if err != nil {
				return consumererror.NewPermanent(err)
			}
			annotate(td)
			return t.p.next.ConsumeTraces(t.Context(), td)
		})
		if err == nil {
			t.p.metrics.ProcessorSlowPhaseWritten.Add(t.Context(), batch.Spans())
		} else {
			t.lose(batch.Spans(), err)
		}
	}
}

// decodeUnless returns the spans of a batch, and decodes them unless they are given.
func decodeUnless(decoded *ptrace.Traces, batch bytrace.Batch) (ptrace.Traces, error) {
	if decoded != nil {
		return *decoded, nil
	}
	return batch.Decode()
}

// judge counts the verdicts, and returns a function that puts them on their
// spans. It also returns the spans of the first batch, to save decoding them twice.
func (t *tenant) judge(batches []bytrace.Batch) (annotate func(ptrace.Traces), first *ptrace.Traces) {
	var spans spantree.Builder
	for i, batch := range batches {
		td, err := batch.Decode()
		if err != nil {
			continue // It is reported when the batch is to be sent.
		}
		spans.Add(td)
		if i == 0 {
			first = &td
		}
	}
	p, tree := t.p, spans.Build()
	result := p.judge.Judge(tree)
	over := len(result.Verdicts) + result.Skipped
	result.Verdicts = p.departed.trustworthy(t.Name(), tree, result.Verdicts)
	p.departed.note(t.Name(), tree)
	if unjudged := over - len(result.Verdicts); unjudged > 0 {
		p.metrics.ProcessorSlowPhaseUnjudged.Add(t.Context(), int64(unjudged))
	}
	for _, v := range result.Verdicts {
		p.metrics.ProcessorSlowPhaseVerdicts.Add(t.Context(), 1, p.labels.of(v))
	}
	return result.Annotator(), first
}

// retry sends until that works or is given up. Once shutdown has run out of
// time, every batch still gets its one try.
func (t *tenant) retry(deadline time.Time, send func() error) error {
	var retry backoff.Backoff
	stopping := t.Stopping() // It is nil once shutdown has been noticed.
	for {
		err := send()
		mayPass := err != nil && !consumererror.IsPermanent(err)
		again := mayPass && time.Now().Before(deadline) && t.Context().Err() == nil
		t.p.mu.Lock()
		t.failing = again
		t.p.mu.Unlock()
		if !again {
			return err
		}
		t.p.logger.Warn("The next consumer refused judged spans; will retry", zap.Error(err))
		if stopping == nil {
			retry.Note(nil) // Shutdown has no time for long pauses.
		}
		retry.Note(err)
		select {
		case <-time.After(retry.Left()):
		case <-stopping:
			stopping = nil
		case <-t.Context().Done():
		}
	}
}

func (t *tenant) lose(spans int64, err error) {
	t.p.metrics.ProcessorSlowPhaseLost.Add(t.Context(), spans)
	t.p.logger.Error("Spans are lost: the next consumer did not take them", zap.Int64("spans", spans), zap.Error(err))
	select {
	case <-t.Stopping():
		t.AddLostAtShutdown(spans)
	default:
	}
}
