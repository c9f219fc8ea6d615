package main

import (
	"context"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// withQueueSender has the factory of otlp_grpc or otlp_http put a [queueSender] behind each
// queue of spans on disk. The queue, the retries and the client stay the standard ones.
func withQueueSender(standard exporter.Factory) exporter.Factory {
	return queueSenderFactory{standard.(queuedFactory)}
}

type queueSenderFactory struct{ queuedFactory }

func (f queueSenderFactory) CreateTraces(
	ctx context.Context, set exporter.Settings, cfg component.Config,
) (exporter.Traces, error) {
	parts := takeApart(cfg)
	if parts.queue == nil || parts.queue.StorageID == nil {
		return f.queuedFactory.CreateTraces(ctx, set, cfg)
	}
	countRefused, err := newRefusedCounter(set)
	if err != nil {
		return nil, err
	}
	client, err := f.queuedFactory.CreateTraces(ctx, clientSettings(set, countRefused), parts.client)
	if err != nil {
		return nil, err
	}
	sender := &queueSender{client: client, log: set.Logger, countRefused: countRefused}

	// The queue would drop a span over max_size without counting it, so the sender does the splitting.
	queue := *parts.queue
	if queue.Batch.HasValue() && queue.Batch.Get().Sizer == exporterhelper.RequestSizerTypeBytes {
		batch := *queue.Batch.Get()
		sender.maxBytes = int(batch.MaxSize)
		batch.MaxSize = 0
		queue.Batch = configoptional.Some(batch)
	}
	return exporterhelper.NewTraces(ctx, set, cfg, sender.send,
		exporterhelper.WithCapabilities(consumer.Capabilities{MutatesData: false}),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // The client has one for each call.
		exporterhelper.WithRetry(parts.retry),
		withQueueOnDisk(queue),
		exporterhelper.WithStart(sender.start),
		exporterhelper.WithShutdown(client.Shutdown),
	)
}

// configParts are those of a standard exporter's configuration.
type configParts struct {
	// queue is nil if it is disabled.
	queue *exporterhelper.QueueBatchConfig
	retry configretry.BackOffConfig
	// client is the configuration without the other two.
	client component.Config
}

// takeApart leaves cfg as it is, since the other signals share it.
func takeApart(cfg component.Config) configParts {
	noQueue := configoptional.None[exporterhelper.QueueBatchConfig]()
	switch c := cfg.(type) {
	case *otlpexporter.Config:
		client := *c
		client.QueueConfig, client.RetryConfig.Enabled = noQueue, false
		return configParts{queue: c.QueueConfig.Get(), retry: c.RetryConfig, client: &client}
	case *otlphttpexporter.Config:
		client := *c
		client.QueueConfig, client.RetryConfig.Enabled = noQueue, false
		return configParts{queue: c.QueueConfig.Get(), retry: c.RetryConfig, client: &client}
	case *kafkaexporter.Config:
		client := *c
		client.QueueBatchConfig, client.BackOffConfig.Enabled = noQueue, false
		return configParts{queue: c.QueueBatchConfig.Get(), retry: c.BackOffConfig, client: &client}
	}
	return configParts{}
}

func newRefusedCounter(set exporter.Settings) (add func(spans int64), err error) {
	meter := set.MeterProvider.Meter("github.com/spanmark/spanmark/cmd/spanmark-collector")
	counter, err := meter.Int64Counter("otelcol_exporter_refused_spans",
		metric.WithDescription("Spans of a queue on disk that the backend refused for good."),
		metric.WithUnit("{span}"))
	if err != nil {
		return nil, err
	}
	label := metric.WithAttributes(attribute.Stringer("exporter", set.ID))
	add = func(spans int64) { counter.Add(context.Background(), spans, label) }
	add(0) // An alert on growth needs a value from before the first refusal.
	return add, nil
}

// clientSettings keep the client from counting and logging each failed call as a loss.
func clientSettings(set exporter.Settings, countRefused func(spans int64)) exporter.Settings {
	set.MeterProvider = noop.NewMeterProvider()
	set.Logger = zap.New(clientLog{set.Logger.Core(), countRefused})
	return set
}

// A clientLog leaves out the client's errors, which the queue logs too. It counts the
// spans that a partial success rejects, since the client tells only its log of those.
type clientLog struct {
	zapcore.Core
	countRefused func(spans int64)
}

func (l clientLog) Enabled(level zapcore.Level) bool {
	return level == zapcore.WarnLevel || level < zapcore.WarnLevel && l.Core.Enabled(level)
}

func (l clientLog) With(fields []zapcore.Field) zapcore.Core {
	return clientLog{l.Core.With(fields), l.countRefused}
}

func (l clientLog) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	return l.Core.Check(entry, checked).AddCore(entry, l)
}

// Write only counts, since Check has added the real log too.
func (l clientLog) Write(_ zapcore.Entry, fields []zapcore.Field) error {
	for _, field := range fields {
		if field.Key == "dropped_spans" && field.Integer > 0 {
			l.countRefused(field.Integer)
		}
	}
	return nil
}
