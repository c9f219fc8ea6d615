package keepnoticeconnector

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/connector"
	"go.opentelemetry.io/collector/consumer"

	"github.com/spanmark/spanmark/connector/keepnoticeconnector/internal/metadata"
)

// NewFactory returns the factory of the connector "keep_notice".
func NewFactory() connector.Factory {
	return connector.NewFactory(metadata.Type, defaultConfig,
		connector.WithTracesToLogs(createTracesToLogs, metadata.TracesToLogsStability))
}

func defaultConfig() component.Config {
	return &Config{MaxWaiting: 64 << 10, ShutdownTimeout: 5 * time.Second}
}

func createTracesToLogs(
	_ context.Context, set connector.Settings, cfg component.Config, next consumer.Logs,
) (connector.Traces, error) {
	return newConnector(set, cfg.(*Config), next)
}
