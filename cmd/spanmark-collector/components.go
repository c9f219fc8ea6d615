package main

import (
	"errors"

	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter"
	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension"
	"github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension"
	"github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver"
	"go.opentelemetry.io/collector/exporter/debugexporter"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/processor/memorylimiterprocessor"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"

	"github.com/spanmark/spanmark/connector/keepnoticeconnector"
	"github.com/spanmark/spanmark/exporter/geckoexporter"
	"github.com/spanmark/spanmark/exporter/keepserverexporter"
	"github.com/spanmark/spanmark/processor/keepprocessor"
	"github.com/spanmark/spanmark/processor/markermapprocessor"
	"github.com/spanmark/spanmark/processor/slowphaseprocessor"
	"github.com/spanmark/spanmark/receiver/recordingreceiver"
	"github.com/spanmark/spanmark/receiver/recordingreceiver/receiptextension"
)

// factories lists the same components as collector-config/manifest.yaml.
func factories() (otelcol.Factories, error) {
	receivers, errReceivers := otelcol.MakeFactoryMap(
		recordingreceiver.NewFactory(),
		withSpanLimit(otlpreceiver.NewFactory()),
		asKafkaReceiver(kafkareceiver.NewFactory()),
	)
	processors, errProcessors := otelcol.MakeFactoryMap(
		markermapprocessor.NewFactory(),
		slowphaseprocessor.NewFactory(),
		keepprocessor.NewFactory(),
		memorylimiterprocessor.NewFactory(),
		batchprocessor.NewFactory(),
	)
	exporters, errExporters := otelcol.MakeFactoryMap(
		geckoexporter.NewFactory(),
		keepserverexporter.NewFactory(),
		withWakeUps(withQueueSender(otlpexporter.NewFactory())),
		withWakeUps(withQueueSender(otlphttpexporter.NewFactory())),
		withWakeUps(asGateway(withStoppableLogs(kafkaexporter.NewFactory()))),
		fileexporter.NewFactory(),
		debugexporter.NewFactory(),
	)
	connectors, errConnectors := otelcol.MakeFactoryMap(keepnoticeconnector.NewFactory())
	extensions, errExtensions := otelcol.MakeFactoryMap(
		receiptextension.NewFactory(),
		healthcheckextension.NewFactory(),
		fileStorageFactory(),
		bearertokenauthextension.NewFactory(),
	)
	return otelcol.Factories{
		Receivers:  receivers,
		Processors: processors,
		Exporters:  exporters,
		Connectors: connectors,
		Extensions: extensions,
		Telemetry:  otelconftelemetry.NewFactory(),
	}, errors.Join(errReceivers, errProcessors, errExporters, errConnectors, errExtensions)
}
