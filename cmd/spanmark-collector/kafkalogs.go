package main

import (
	"context"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/plog"
)

// withStoppableLogs has the factory of kafka put [kafkaWrites] behind each queue of logs on disk,
// such as that of the notices. A queue does not shut down while a write is under way. This way the
// write fails in time, and its logs stay on disk for the next start.
func withStoppableLogs(standard exporter.Factory) exporter.Factory {
	return stoppableLogsFactory{standard.(queuedFactory)}
}

type stoppableLogsFactory struct{ queuedFactory }

func (f stoppableLogsFactory) CreateLogs(
	ctx context.Context, set exporter.Settings, cfg component.Config,
) (exporter.Logs, error) {
	parts := takeApart(cfg)
	if parts.queue == nil || parts.queue.StorageID == nil {
		return f.queuedFactory.CreateLogs(ctx, set, cfg)
	}
	client, err := f.queuedFactory.CreateLogs(ctx, clientSettings(set, func(int64) {}), parts.client)
	if err != nil {
		return nil, err
	}
	writes := &kafkaWrites{patience: patienceFor(parts.client.(*kafkaexporter.Config))}
	send := func(ctx context.Context, logs plog.Logs) error {
		return writes.await(func() error { return client.ConsumeLogs(ctx, logs) })
	}
	return exporterhelper.NewLogs(ctx, set, cfg, send,
		exporterhelper.WithCapabilities(client.Capabilities()),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}), // The client has one for each call.
		exporterhelper.WithRetry(parts.retry),
		exporterhelper.WithQueue(configoptional.Some(*parts.queue)),
		exporterhelper.WithStart(client.Start),
		exporterhelper.WithShutdown(client.Shutdown),
	)
}
