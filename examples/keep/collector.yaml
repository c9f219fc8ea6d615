# The least that keeps traces across services. collector-config/keep.yaml is the one to deploy.

receivers:
  otlp:
    protocols:
      http: {endpoint: "${env:OTLP_ADDRESS}"}

connectors:
  keep_notice:

exporters:
  file: {path: "${env:TRACES_FILE}"}
  keep_server: {endpoint: "${env:KEEP_ADDRESS}"}

service:
  pipelines:
    traces: {receivers: [otlp], exporters: [file, keep_notice]}
    logs: {receivers: [keep_notice], exporters: [keep_server]}
  telemetry:
    logs: {level: error}
    metrics: {level: none}
