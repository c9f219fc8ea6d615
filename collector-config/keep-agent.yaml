# A node's agent: holds the spans of the node's programs on other SDKs, so that only the head
# sample and the kept traces leave the node. They go to a Collector that runs keep.yaml or
# keep-kafka.yaml, whose notices the agent follows.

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
    endpoints: ["${env:KEEP_ENDPOINT}"]
    sample_ratio: ${env:SAMPLE_RATIO:-0.01}
    slow: ${env:KEEP_SLOW:-1s}
    directory: ${env:STATE_DIR:-state}/keep

exporters:
  otlp_grpc/collector:
    endpoint: ${env:COLLECTOR_ENDPOINT}
    tls: {insecure: true}
    retry_on_failure: {initial_interval: 1s, max_elapsed_time: 0}
    # Batching here, not in a batch processor, lets errors reach the sender.
    # Batches are split by bytes, since gRPC refuses more than 4 MiB for good.
    sending_queue:
      storage: file_storage
      sizer: bytes
      queue_size: 134217728
      batch: {min_size: 1000000, max_size: 4190000}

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
      exporters: [otlp_grpc/collector]
