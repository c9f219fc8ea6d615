package slowphaseprocessor

import (
	"time"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/collector/relay"
)

// release judges the traces and sends them on, or counts them as lost.
func (t *tenant) release(traces []*heldTrace) {
	all := chunks(traces)
	annotate, first := t.judge(all)
	deadline := time.Now().Add(t.p.config.RetryFor)
	for _, c := range all {
		err := t.retry(deadline, func() (err error) {
			// A consumer may change what it is given even if it fails, so a second try decodes again.
			var td ptrace.Traces
			if first != nil {
				td, first = *first, nil
			} else if td, err = c.decode(); err != nil {
				return consumererror.NewPermanent(err)
			}
			annotate(td)
			return t.p.next.ConsumeTraces(t.ctx, td)
		})
		if err == nil {
			t.p.metrics.ProcessorSlowPhaseWritten.Add(t.ctx, c.spans())
		} else {
			t.lose(c.spans(), err)
		}
	}
}

// judge counts the verdicts, and returns a function that puts them on their
// spans. It also returns the first chunk, to save decoding that twice.
func (t *tenant) judge(all []chunk) (annotate func(ptrace.Traces), first *ptrace.Traces) {
	var spans spantree.Builder
	for i, c := range all {
		// A chunk that does not decode is reported when it is to be sent.
		if td, err := c.decode(); err == nil {
			if spans.Add(td); i == 0 {
				first = &td
			}
		}
	}
	p, tree := t.p, spans.Build()
	result := p.judge.Judge(tree)
	over := len(result.Verdicts) + result.Skipped
	result.Verdicts = p.departed.sound(t.name, tree, result.Verdicts)
	p.departed.note(t.name, tree)
	if unjudged := over - len(result.Verdicts); unjudged > 0 {
		p.metrics.ProcessorSlowPhaseUnjudged.Add(t.ctx, int64(unjudged))
	}
	for _, v := range result.Verdicts {
		p.metrics.ProcessorSlowPhaseVerdicts.Add(t.ctx, 1, p.labels.of(v))
	}
	return result.Annotator(), first
}

// retry sends until that works or is given up. Once shutdown has run out of
// time, every chunk still gets its one try.
func (t *tenant) retry(deadline time.Time, send func() error) error {
	var backoff relay.Backoff
	for stopping := t.p.stopping; ; {
		err := send()
		again := err != nil && !consumererror.IsPermanent(err) && time.Now().Before(deadline) && t.ctx.Err() == nil
		t.p.mu.Lock()
		t.failing = again
		t.p.mu.Unlock()
		if !again {
			return err
		}
		t.p.logger.Warn("The next consumer refused judged spans; will retry", zap.Error(err))
		if stopping == nil {
			backoff.Note(nil) // Shutdown has no time for long pauses.
		}
		backoff.Note(err)
		select {
		case <-time.After(backoff.Left()):
		case <-stopping:
			stopping = nil
		case <-t.ctx.Done():
		}
	}
}

func (t *tenant) lose(spans int64, err error) {
	t.p.metrics.ProcessorSlowPhaseLost.Add(t.ctx, spans)
	t.p.logger.Error("Spans are lost: the next consumer did not take them", zap.Int64("spans", spans), zap.Error(err))
	select {
	case <-t.p.stopping:
		t.p.lostAtShutdown.Add(spans)
	default:
	}
}
