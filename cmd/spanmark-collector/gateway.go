package main

import (
	"context"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/otlpdata"
)

// asGateway has the factory of kafka make each exporter of spans a [gatewayExporter].
func asGateway(standard exporter.Factory) exporter.Factory {
	return gatewayFactory{standard.(queuedFactory)}
}

type gatewayFactory struct{ queuedFactory }

func (f gatewayFactory) CreateTraces(
	ctx context.Context, set exporter.Settings, cfg component.Config,
) (exporter.Traces, error) {
	standard, err := f.queuedFactory.CreateTraces(ctx, set, cfg)
	if err != nil {
		return nil, err
	}
	config := cfg.(*kafkaexporter.Config)
	e := &gatewayExporter{Traces: standard, splitsByTrace: config.PartitionTracesByID}
	e.writes.patience = patienceFor(config)
	return e, nil
}

// A gatewayExporter refuses what a mapper would have to skip, and answers while Kafka is down.
// Otherwise the sender's request would stay open, and the Collector does not stop while one is.
type gatewayExporter struct {
	exporter.Traces
	writes        kafkaWrites
	splitsByTrace bool
}

func (e *gatewayExporter) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	if e.splitsByTrace {
		td = packSchemas(td)
	}
	return e.writes.await(func() error { return e.Traces.ConsumeTraces(ctx, td) })
}
