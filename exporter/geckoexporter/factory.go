package geckoexporter

import (
	"context"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"

	"github.com/spanmark/spanmark/exporter/gecko"
	"github.com/spanmark/spanmark/exporter/geckoexporter/internal/metadata"
)

// NewFactory returns the factory of the exporter "gecko".
func NewFactory() exporter.Factory {
	return exporter.NewFactory(metadata.Type, defaultConfig,
		exporter.WithTraces(createTraces, metadata.TracesStability))
}

func defaultConfig() component.Config {
	return &Config{
		GroupBy:    groupByWindow,
		Window:     time.Minute,
		TraceWait:  10 * time.Second,
		MaxHeldMiB: 128,
		MaxLanes:   gecko.DefaultMaxLanes,
		Rotation:   RotationConfig{MaxProfileMiB: 16, MaxFiles: 1000, MaxTotalMiB: 1024},
	}
}

func createTraces(ctx context.Context, set exporter.Settings, cfg component.Config) (exporter.Traces, error) {
	e, err := newExporter(set, cfg.(*Config))
	if err != nil {
		return nil, err
	}
	return exporterhelper.NewTraces(ctx, set, cfg, e.consume,
		exporterhelper.WithCapabilities(consumer.Capabilities{MutatesData: false}),
		exporterhelper.WithStart(e.start),
		exporterhelper.WithShutdown(e.shutdown),
	)
}
