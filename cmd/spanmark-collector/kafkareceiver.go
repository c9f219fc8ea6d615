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

// asKafkaReceiver has the receiver kafka unpack the schemas of events, and require a group for logs.
func asKafkaReceiver(standard receiver.Factory) receiver.Factory {
	return kafkaReceiverFactory{standard.(xreceiver.Factory)}
}

type kafkaReceiverFactory struct{ xreceiver.Factory }

// CreateTraces returns a receiver that unpacks the schemas of events.
func (f kafkaReceiverFactory) CreateTraces(
	ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Traces,
) (receiver.Traces, error) {
	return f.Factory.CreateTraces(ctx, set, cfg, unpacker{next})
}

var errNoGroup = errors.New("group_id: it is empty; for keep-kafka.yaml, give each Collector a COLLECTOR_ID of its own")

// CreateLogs refuses an empty group_id, which keep-kafka.yaml has without COLLECTOR_ID. The standard
// receiver fails to start then, and its shutdown never returns, so the Collector would neither work nor exit.
func (f kafkaReceiverFactory) CreateLogs(
	ctx context.Context, set receiver.Settings, cfg component.Config, next consumer.Logs,
) (receiver.Logs, error) {
	if cfg.(*kafkareceiver.Config).ConsumerConfig.GroupID == "" {
		return nil, errNoGroup
	}
	return f.Factory.CreateLogs(ctx, set, cfg, next)
}
