# The components of spanmark-collector, for the OpenTelemetry Collector Builder.
# Add your own, and run this from the top of the repository:
#
#   go tool -modfile tools/builder/go.mod builder --config collector-config/manifest.yaml
#
# For its health check to show a component's error, run what that builds with
# --feature-gates=extension.healthcheck.useComponentStatus

dist:
  name: spanmark-collector
  description: OpenTelemetry Collector with spanmark's components
  output_path: ./dist

receivers:
  - gomod: github.com/spanmark/spanmark/receiver/recordingreceiver v0.0.0
    path: ./receiver/recordingreceiver
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/receiver/kafkareceiver v0.165.0

processors:
  - gomod: github.com/spanmark/spanmark/processor/markermapprocessor v0.0.0
    path: ./processor/markermapprocessor
  - gomod: github.com/spanmark/spanmark/processor/slowphaseprocessor v0.0.0
    path: ./processor/slowphaseprocessor
  - gomod: github.com/spanmark/spanmark/processor/keepprocessor v0.0.0
    path: ./processor/keepprocessor
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.165.0
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.165.0

exporters:
  - gomod: github.com/spanmark/spanmark/exporter/geckoexporter v0.0.0
    path: ./exporter/geckoexporter
  - gomod: github.com/spanmark/spanmark/exporter/keepserverexporter v0.0.0
    path: ./exporter/keepserverexporter
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/kafkaexporter v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/fileexporter v0.165.0

connectors:
  - gomod: github.com/spanmark/spanmark/connector/keepnoticeconnector v0.0.0
    path: ./connector/keepnoticeconnector

extensions:
  - gomod: github.com/spanmark/spanmark/receiver/recordingreceiver v0.0.0
    import: github.com/spanmark/spanmark/receiver/recordingreceiver/receiptextension
    path: ./receiver/recordingreceiver
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/storage/filestorage v0.165.0
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/bearertokenauthextension v0.165.0

providers:
  - gomod: go.opentelemetry.io/collector/confmap/provider/envprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0

# Unlike the paths above, this one is relative to output_path.
replaces:
  - github.com/spanmark/spanmark => ..
