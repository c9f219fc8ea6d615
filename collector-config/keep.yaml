# Sends Jaeger a head sample, and every slow, failed or crashed trace whole.
# Programs send to the OTLP ports, and recorders follow http://LISTEN_HOST:4319.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_HOST:-localhost}:4317"}
      http: {endpoint: "${env:LISTEN_HOST:-localhost}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  marker_map: {storage: file_storage}
  # Holds the spans of programs on other SDKs. Those of recorders that follow the notices pass.
  keep:
    endpoints: ["http://${env:LISTEN_HOST:-localhost}:4319"]
    sample_ratio: ${env:SAMPLE_RATIO:-0.01}
    slow: ${env:KEEP_SLOW:-1s}
    directory: ${env:STATE_DIR:-state}/keep

connectors:
  keep_notice: {storage: file_storage}

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-localhost:14317}
    tls: {insecure: true}
    retry_on_failure: {initial_interval: 1s, max_elapsed_time: 0}
    # Batching here, not in a batch processor, lets errors reach the sender.
    # Batches are split by bytes, since gRPC refuses more than 4 MiB for good.
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 134217728
      batch: {min_size: 1000000, max_size: 4190000}
  keep_server:
    endpoint: ${env:LISTEN_HOST:-localhost}:4319
    storage: file_storage

extensions:
  file_storage:
    directory: ${env:STATE_DIR:-state}
    create_directory: true
  health_check:
    endpoint: ${env:LISTEN_HOST:-localhost}:13133
    component_health: {include_recoverable_errors: true, include_permanent_errors: true}

service:
  extensions: [health_check, file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, marker_map, keep]
      exporters: [otlp_grpc/jaeger, keep_notice]
    logs/notices:
      receivers: [keep_notice]
      exporters: [keep_server]
