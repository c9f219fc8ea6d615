package keepprocessor

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/processor"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/processor/keepprocessor/internal/metadata"
)

// NewFactory returns the factory of the processor "keep".
func NewFactory() processor.Factory {
	return processor.NewFactory(metadata.Type, defaultConfig,
		processor.WithTraces(createTraces, metadata.TracesStability))
}

func defaultConfig() component.Config {
	return &Config{
		Client:                   confighttp.NewDefaultClientConfig(),
		SampleRatio:              0.01,
		PerSecond:                keep.DefaultPerSecond,
		NoticedPerSecond:         keep.DefaultNoticedPerSecond,
		BufferMiB:                64,
		ShutdownTimeout:          10 * time.Second,
		MetadataCardinalityLimit: 100,
	}
}

func createTraces(
	_ context.Context, set processor.Settings, cfg component.Config, next consumer.Traces,
) (processor.Traces, error) {
	return newProcessor(set, cfg.(*Config), next)
}
