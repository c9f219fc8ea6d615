package keepprocessor

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/spanmark/spanmark/internal/collector/relay"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/processor/keepprocessor/internal/metadata"
)

// A lossCause is a value of the attribute "cause".
type lossCause string

const (
	lostToNextConsumer lossCause = "next_consumer"
	lostTooLarge       lossCause = "too_large"
	lostDamaged        lossCause = "damaged"
)

func (p *keepProcessor) lose(cause lossCause, spans int64, err error) {
	withCause := metric.WithAttributes(attribute.String("cause", string(cause)))
	p.metrics.ProcessorKeepLost.Add(context.Background(), spans, withCause)
	p.logger.Error("Spans are lost",
		zap.String("cause", string(cause)), zap.Int64("spans", spans), zap.Error(relay.WithoutSecrets(err)))
}

// makeMetrics sets p.metrics, and has the keeper's counts read whenever metrics are collected.
func (p *keepProcessor) makeMetrics() (err error) {
	labels := []attribute.KeyValue{
		attribute.Stringer("processor", p.settings.ID), attribute.String("otel.signal", "traces"),
	}
	telemetry := p.settings.TelemetrySettings
	telemetry.MeterProvider = relay.Labelled(telemetry.MeterProvider, labels...)
	if p.metrics, err = metadata.NewTelemetryBuilder(telemetry); err != nil {
		return err
	}

	labelled := metric.WithAttributes(labels...) // Labelled does not reach callbacks.
	total := func(of func(keep.Counts) uint64) metric.Int64Callback {
		return func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(int64(of(p.keeper.traces.Counts())), labelled)
			return nil
		}
	}
	byReason := func(of func(keep.Counts) [keep.Reasons]uint64) metric.Int64Callback {
		return func(_ context.Context, o metric.Int64Observer) error {
			for i, count := range of(p.keeper.traces.Counts()) {
				reason := keep.Reason(i)
				if reason != keep.NotKept && reason != keep.Call && reason != keep.Holder {
					o.Observe(int64(count), labelled, metric.WithAttributes(attribute.Stringer("reason", reason)))
				}
			}
			return nil
		}
	}
	kept := byReason(func(c keep.Counts) [keep.Reasons]uint64 { return c.Kept })
	turnedDown := byReason(func(c keep.Counts) [keep.Reasons]uint64 { return c.TurnedDown })
	return errors.Join(
		p.metrics.RegisterProcessorKeepKeptCallback(kept),
		p.metrics.RegisterProcessorKeepTurnedDownCallback(turnedDown),
		p.metrics.RegisterProcessorKeepNoticesCallback(total(func(c keep.Counts) uint64 { return c.Notices })),
		p.metrics.RegisterProcessorKeepLateNoticesCallback(total(func(c keep.Counts) uint64 { return c.LateNotices })),
		p.metrics.RegisterProcessorKeepHorizonCallback(func(_ context.Context, o metric.Float64Observer) error {
			o.Observe(p.keeper.horizon().Seconds(), labelled)
			return nil
		}),
	)
}
