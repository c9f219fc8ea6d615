package recordingreceiver

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"

	"github.com/spanmark/spanmark/receiver/recordingreceiver/internal/metadata"
)

// NewFactory returns the factory of the receiver "recording".
func NewFactory() receiver.Factory {
	return receiver.NewFactory(metadata.Type, defaultConfig,
		receiver.WithTraces(createTraces, metadata.TracesStability))
}

func defaultConfig() component.Config {
	return &Config{
		PollInterval:    time.Second,
		Settle:          5 * time.Second,
		MaxBatchBytes:   3_000_000,
		ShutdownTimeout: 10 * time.Second,
		Limits:          defaultLimits(),
	}
}

func createTraces(
	_ context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces,
) (receiver.Traces, error) {
	return newReceiver(set, cfg.(*Config), next)
}
