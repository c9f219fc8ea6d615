package main

import (
	"context"
	"errors"

	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

// withRequiredGroup has the factory of kafka refuse a receiver of logs whose group_id is empty, as
// that of keep-kafka.yaml is without COLLECTOR_ID. The standard receiver fails to start then, and
// its shutdown never returns, so the Collector would neither work nor exit.
func withRequiredGroup(standard receiver.Factory) receiver.Factory {
	return groupFactory{standard.(xreceiver.Factory)}
}

type groupFactory struct{ xreceiver.Factory }

var errNoGroup = errors.New("group_id: it is empty; for keep-kafka.yaml, give each Collector a COLLECTOR_ID of its own")

func (f groupFactory) CreateLogs(
	ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs,
) (receiver.Logs, error) {
	if cfg.(*kafkareceiver.Config).ConsumerConfig.GroupID == "" {
		return nil, errNoGroup
	}
	return f.Factory.CreateLogs(ctx, set, cfg, next)
}
