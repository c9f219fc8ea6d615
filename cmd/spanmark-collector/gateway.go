package main

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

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
	e := &gatewayExporter{Traces: standard}
	c := cfg.(*kafkaexporter.Config)
	isOneTry := !c.QueueBatchConfig.HasValue() && !c.BackOffConfig.Enabled
	if isOneTry && c.TimeoutSettings.Timeout > 0 {
		// The extra second lets the exporter's own error come first, if it has one.
		e.patience = c.TimeoutSettings.Timeout + time.Second
	}
	return e, nil
}

// A gatewayExporter refuses what a mapper would have to skip, and answers while Kafka is down.
//
// An idempotent producer outwaits its timeout, since it cannot take back a write that a broker may
// have. The sender's request would stay open, and the Collector does not stop while one is.
type gatewayExporter struct {
	exporter.Traces
	// patience is how long a sender waits for a write. It is zero for no limit.
	patience time.Duration
	// overdue counts the writes that go on after their senders got errNoAnswer.
	overdue atomic.Int64
}

// errNoAnswer is not permanent, so senders retry.
var errNoAnswer = errors.New("no answer from Kafka within the exporter's timeout")

func (e *gatewayExporter) ConsumeTraces(ctx context.Context, td ptrace.Traces) error {
	if err := otlpdata.CheckNesting(td); err != nil {
		return consumererror.NewPermanent(err)
	}
	if e.patience == 0 {
		return e.Traces.ConsumeTraces(ctx, td)
	}
	// Otherwise each retry would pile up in memory, and be written once Kafka is back.
	if e.overdue.Load() > 0 {
		return errNoAnswer
	}

	var err error
	isOver := make(chan struct{})
	go func() {
		defer close(isOver)
		err = e.Traces.ConsumeTraces(ctx, td)
	}()
	select {
	case <-isOver:
		return err
	case <-time.After(e.patience):
	}
	e.overdue.Add(1)
	go func() {
		<-isOver // The exporter's shutdown ends the write, if Kafka does not.
		e.overdue.Add(-1)
	}()
	return errNoAnswer
}
