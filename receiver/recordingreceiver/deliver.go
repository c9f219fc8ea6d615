package recordingreceiver

import (
	"context"

	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/otlp/backoff"
	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
	"github.com/spanmark/spanmark/marker"
)

// deliver offers a batch until the pipeline takes it, refuses it for good, or
// ctx ends. The file is the queue, so there is never a need to give up.
func (r *recordingReceiver) deliver(ctx context.Context, f *file, td ptrace.Traces) (dropped int, err error) {
	spans := td.SpanCount()
	var retry backoff.Backoff
	var logged string // The error that was logged last.
	for {
		// The pipeline owns what it is given, even if it then fails.
		offered := ptrace.NewTraces()
		td.CopyTo(offered)
		op := r.report.StartTracesOp(ctx)
		err := r.next.ConsumeTraces(op, offered)
		r.report.EndTracesOp(op, "file", spans, err)
		switch {
		case err == nil:
			r.metrics.ReceiverRecordingSpansUnfinished.Add(ctx, countUnfinished(td))
			return 0, nil
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case consumererror.IsPermanent(err):
			r.log.Error("The pipeline refused spans for good",
				zap.String("path", f.path), zap.Int("spans", spans), zap.Error(err))
			r.metrics.ReceiverRecordingSpansDropped.Add(ctx, int64(spans))
			return spans, nil
		}
		if logged != err.Error() {
			logged = err.Error()
			r.log.Warn("The pipeline refused spans; will try again", zap.String("path", f.path), zap.Error(err))
		}
		retry.Note(err)
		if !sleep(ctx, retry.Left()) {
			return 0, ctx.Err()
		}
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
