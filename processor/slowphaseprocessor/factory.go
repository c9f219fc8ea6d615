package slowphaseprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/spanmark/spanmark/processor/slowphaseprocessor/internal/metadata"
)

// NewFactory returns the factory of the processor "slow_phase".
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, defaultConfig,
		processor.WithTraces(createTraces, metadata.TracesStability))
}

func defaultConfig() component.Config {
	return &Config{
		// An SDK's batch processor exports every five seconds.
		Wait:                     6 * time.Second,
		MaxHold:                  time.Minute,
		MaxHeldMiB:               256,
		MaxPhases:                50,
		ShutdownTimeout:          20 * time.Second,
		MetadataCardinalityLimit: 100,
	}
}

func createTraces(
	_ context.Context, set processor.Settings, cfg component.Config, next consumer.Traces,
) (processor.Traces, error) {
	return newProcessor(set, cfg.(*Config), next)
}
