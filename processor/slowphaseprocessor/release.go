package slowphaseprocessor

import (
	"fmt"
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/collector/bytrace"
	"github.com/spanmark/spanmark/internal/collector/journal"
	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/otlp/backoff"
)

// release judges the traces and sends them on, or counts them as lost. It reports
// false if shutdown has run out of time, and what is unsent stays in the storage.
func (t *tenant) release(traces []*heldTrace) bool {
	batches := bytrace.Batches(partsOf(traces))
	annotate, first := t.judge(batches)
	since := time.Now()
	for i, batch := range batches {
		err := t.retry(since, func() error {
			td, err := decodeUnless(first, batch)
			// A consumer may change what it is given even if it fails, so a second try decodes again.
			first = nil
			if err != nil {
				return consumererror.NewPermanent(err)
			}
			annotate(td)
			return t.p.next.ConsumeTraces(t.Context(), td)
		})
		switch {
		case err == nil:
			t.p.metrics.ProcessorSlowPhaseWritten.Add(t.Context(), batch.Spans())
		case t.p.journal != nil && t.Context().Err() != nil:
			t.p.logger.Warn("Spans stay in the storage, and are sent when the Collector starts again")
			t.p.journal.Done(ticketsOfSent(traces, batches[i:]))
			return false
		default:
			t.lose(batch.Spans(), err)
		}
	}
	t.p.journal.Done(ticketsOfSent(traces, nil))
	return true
}

// ticketsOfSent returns the tickets of the traces that have no part in the unsent batches.
func ticketsOfSent(traces []*heldTrace, unsent []bytrace.Batch) (tickets []journal.Ticket) {
	for _, trace := range traces {
		// The batches have the traces in order.
		if len(unsent) > 0 && unsent[0][0].Trace == trace.id {
			break
		}
		tickets = append(tickets, trace.tickets...)
	}
	return tickets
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
	spans := spantree.Builder{KeepSkew: t.p.config.NoSkewCorrection}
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
func (t *tenant) retry(since time.Time, send func() error) error {
	var retry backoff.Backoff
	stopping := t.Stopping() // It is nil once shutdown has been noticed.
	for {
		err := send()
		mayPass := err != nil && !consumererror.IsPermanent(err)
		expired := t.p.config.RetryFor > 0 && time.Since(since) >= t.p.config.RetryFor
		again := mayPass && !expired && t.Context().Err() == nil
		t.p.mu.Lock()
		t.failing = again
		t.p.mu.Unlock()
		if !again {
			t.p.status.Set(t.Name(), nil)
			return err
		}
		t.p.status.Set(t.Name(), fmt.Errorf("the next consumer refuses judged spans: %w", err))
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
	t.p.logger.Error("Spans are lost: the next consumer did not take them",
		zap.Int64("spans", spans), zap.Error(relay.WithoutSecrets(err)))
	select {
	case <-t.Stopping():
		t.AddLostAtShutdown(spans)
	default:
	}
}
