# Maps markers, sends the traces to Jaeger, and writes a profile each minute.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_HOST:-localhost}:4317"}
      http: {endpoint: "${env:LISTEN_HOST:-localhost}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  marker_map: {storage: file_storage}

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
      batch: {min_size: 1000000, max_size: 3000000}
  gecko:
    directory: ${env:PROFILE_DIR:-profiles}
    storage: file_storage
    # A failure to write profiles never holds up or repeats what goes to Jaeger.
    best_effort: true

extensions:
  file_storage:
    directory: ${env:STATE_DIR:-state}
    create_directory: true
  health_check: {endpoint: "${env:LISTEN_HOST:-localhost}:13133"}

service:
  extensions: [health_check, file_storage]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, marker_map]
      exporters: [otlp_grpc/jaeger, gecko]
