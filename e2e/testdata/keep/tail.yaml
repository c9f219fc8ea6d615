# Keeps the slow and the failed traces, as keep.yaml does. All else is left at its default.

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  tail_sampling:
    policies:
      - {name: slow, type: latency, latency: {threshold_ms: 1000}}
      - {name: error, type: status_code, status_code: {status_codes: [ERROR]}}

exporters:
  otlp_grpc:
    endpoint: ${env:JAEGER_ENDPOINT}
    tls: {insecure: true}
    sending_queue: {batch: {}}

service:
  extensions: [health_check]
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter, tail_sampling], exporters: [otlp_grpc]}
