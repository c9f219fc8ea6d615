# The second tier of scale-out: maps its share of the topic's partitions and
# sends the traces to Jaeger. Run as many as there are partitions, or fewer.

receivers:
  kafka:
    brokers: ["${env:KAFKA_BROKER:-localhost:9092}"]
    traces: {topics: ["${env:KAFKA_TOPIC:-spanmark}"]}
    group_id: spanmark-mappers
    # A mapper that has an id of its own, and restarts within session_timeout,
    # keeps its partitions. The starts that it stored then meet their ends.
    group_instance_id: ${env:MAPPER_ID:-}
    # A stop during a rebalance can take this long, so it is below the 30 s that
    # Kubernetes allows for one.
    session_timeout: 20s
    initial_offset: earliest
    # What a killed mapper had read since its last commit is read again.
    autocommit: {interval: 200ms}
    # An offset moves on only once the pipeline has taken its message, or can
    # never take it.
    message_marking: {after: true, on_error: false, on_permanent_error: true}
    error_backoff: {enabled: true, initial_interval: 200ms, max_interval: 10s, multiplier: 2, max_elapsed_time: 0}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  marker_map:
    storage: file_storage
    # A mapper that stops may never come back, and the ends go to the next owner of its partitions.
    flush_on_shutdown: true
    # When a partition leaves and comes back, an old start does not take the end of another.
    kafka_offsets: true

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
      receivers: [kafka]
      processors: [memory_limiter, marker_map]
      exporters: [otlp_grpc/jaeger]
