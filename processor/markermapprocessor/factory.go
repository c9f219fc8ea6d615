package markermapprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/processor/markermapprocessor/internal/metadata"
)

// NewFactory returns the factory of the processor "marker_map".
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, defaultConfig,
		processor.WithTraces(createTraces, metadata.TracesStability))
}

func defaultConfig() component.Config {
	return &Config{
		Wait:                     mapper.DefaultWait,
		MaxOpen:                  mapper.DefaultMaxOpen,
		MaxMarkers:               mapper.DefaultMarkers,
		MaxOpenIntervals:         mapper.DefaultOpenIntervals,
		MaxHeldMiB:               mapper.DefaultBytes >> 20,
		RepeatWindow:             mapper.DefaultRepeatWindow,
		ShutdownTimeout:          10 * time.Second,
		MetadataCardinalityLimit: 100,
	}
}

func createTraces(
	_ context.Context, set processor.Settings, cfg component.Config, next consumer.Traces,
) (processor.Traces, error) {
	return newProcessor(set, cfg.(*Config), next)
}
