package main

import (
	"context"
	"errors"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/xexporter"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A queuedFactory is that of a standard exporter, with what the Collector asks of it by type assertion.
type queuedFactory interface {
	xexporter.Factory
	DeprecatedAlias() component.Type
	SetDeprecatedAlias(component.Type)
}

// withWakeUps has a standard factory make each exporter of spans a [wakingExporter].
func withWakeUps(standard exporter.Factory) exporter.Factory {
	return wakingFactory{standard.(queuedFactory)}
}

type wakingFactory struct{ queuedFactory }

func (f wakingFactory) CreateTraces(
	ctx context.Context, set exporter.Settings, cfg component.Config,
) (exporter.Traces, error) {
	e, err := f.queuedFactory.CreateTraces(ctx, set, cfg)
	if err != nil {
		return nil, err
	}
	return wakingExporter{e}, nil
}

// A wakingExporter keeps a full disk from stopping the standard queue for good.
//
// The queue counts the size of a request that it failed to store, until its reader finds
// the queue empty. But only a stored request wakes the reader. So retries fill an empty
// queue, which then refuses everything, even once the disk has room. An empty request
// always fits, and a [queueClient] calls it stored without a write.
type wakingExporter struct{ exporter.Traces }

type wakeUpKey struct{}

func isWakeUp(ctx context.Context) bool { return ctx.Value(wakeUpKey{}) != nil }

func (e wakingExporter) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	err := e.Traces.ConsumeTraces(ctx, td)
	if errors.Is(err, errNotStored) {
		wakeUp := context.WithValue(ctx, wakeUpKey{}, true)
		return errors.Join(err, e.Traces.ConsumeTraces(wakeUp, ptrace.NewTraces()))
	}
	return err
}
