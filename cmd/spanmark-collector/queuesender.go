package main

import (
	"context"
	"errors"
	"fmt"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componentstatus"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"google.golang.org/grpc/status"

	"github.com/spanmark/spanmark/internal/collector/refusal"
	"github.com/spanmark/spanmark/internal/collector/relay"
)

// A queueSender takes the batches of a queue on disk to the backend. Their senders have been
// told that they are safe, so it drops less than a standard exporter does:
//
//   - A wrong credential or address is an error to retry, and shows in the status.
//   - A batch that is refused for good is halved, until only the refused spans are left.
//   - A span that is larger than a batch may be goes alone, and the backend decides on it.
type queueSender struct {
	// client is the standard exporter, without a queue or retries.
	client exporter.Traces
	// maxBytes bounds a request of several spans. It is zero for no bound.
	maxBytes     int
	log          *zap.Logger
	countRefused func(spans int64)
	// status is set by start.
	status *relay.Status
}

func (s *queueSender) start(ctx context.Context, host component.Host) error {
	s.status = relay.NewStatus(func(err error) {
		event := componentstatus.NewEvent(componentstatus.StatusOK)
		if err != nil {
			event = componentstatus.NewRecoverableErrorEvent(err)
		}
		componentstatus.ReportStatus(host, event)
	})
	return s.client.Start(ctx, host)
}

// send returns an error that has the spans to retry. It returns a permanent one if every span was
// refused, or if an answer could not be read.
func (s *queueSender) send(ctx context.Context, batch ptrace.Traces) error {
	var lastRefusal, failure, unclear error
	spans := batch.SpanCount()
	refused, unsent := refusal.Narrow(spans, func(part refusal.Range) refusal.Outcome {
		td := refusal.Cut(batch, part)
		if s.maxBytes > 0 && part.Len() > 1 && sizer.TracesSize(td) > s.maxBytes {
			return refusal.Refused
		}
		err := s.call(ctx, td)
		switch {
		case err == nil:
			return refusal.Settled
		case !consumererror.IsPermanent(err):
			failure = err
			return refusal.Failed
		case refusal.IsAnswer(err):
			lastRefusal = err
			return refusal.Refused
		}
		unclear = err
		return refusal.Settled
	})
	if refused > 0 {
		s.countRefused(int64(refused))
		s.log.Error("Dropping spans that the backend refuses for good",
			zap.Int("spans", refused), zap.Error(lastRefusal))
	}
	if failure != nil {
		return consumererror.NewTraces(failure, join(batch, unsent))
	}
	if refused == spans {
		return lastRefusal
	}
	return unclear
}

// call sends one request. A denial of access becomes an error that is not permanent.
func (s *queueSender) call(ctx context.Context, td ptrace.Traces) error {
	err := s.client.ConsumeTraces(ctx, td)
	if err == nil {
		s.status.Set("access", nil)
	}
	if !refusal.DeniesAccess(err) {
		return err
	}
	denial := fmt.Errorf("the backend answers %s; check the credential and the address", status.Code(err))
	s.status.Set("access", denial)
	answer := errors.New(status.Convert(err).Message()) // Wrapping err would keep it permanent.
	return fmt.Errorf("%w: %w", denial, relay.WithoutSecrets(answer))
}

// join returns some parts of a batch as one. If they are all of it, that is the batch itself,
// which would otherwise gain copies of its resources with each retry.
func join(batch ptrace.Traces, parts []refusal.Range) ptrace.Traces {
	spans := 0
	for _, part := range parts {
		spans += part.Len()
	}
	if spans == batch.SpanCount() {
		return batch
	}
	joined := ptrace.NewTraces()
	for _, part := range parts {
		refusal.Cut(batch, part).ResourceSpans().MoveAndAppendTo(joined.ResourceSpans())
	}
	return joined
}
