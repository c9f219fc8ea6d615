# For Jaeger v2 itself, not for spanmark-collector. It keeps traces in memory,
# and listens on loopback, on ports that leave the Collector its own.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "localhost:14317"}
      http: {endpoint: "localhost:14318"}

exporters:
  jaeger_storage_exporter: {trace_storage: memory}

extensions:
  jaeger_storage: {backends: {memory: {memory: {max_traces: 100000}}}}
  jaeger_query:
    storage: {traces: memory}
    enable_tracing: false
    http: {endpoint: "localhost:16686"}
    grpc: {endpoint: "localhost:16685"}

service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces:
      receivers: [otlp]
      exporters: [jaeger_storage_exporter]
  telemetry: {metrics: {level: none}}
