# keep.yaml for one of several Collectors, which tell each other their notices over Kafka.
# Spans do not pass through Kafka, and a program can use any of the Collectors.
# Give each a COLLECTOR_ID of its own, which goes with its STATE_DIR.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_HOST:-localhost}:4317"}
      http: {endpoint: "${env:LISTEN_HOST:-localhost}:4318"}
  kafka:
    brokers: ["${env:KAFKA_BROKER:-localhost:9092}"]
    logs: {topics: ["${env:KAFKA_NOTICE_TOPIC:-spanmark-notices}"]}
    # In a group of its own, each Collector gets every notice. Without a name it does not start.
    group_id: "${env:COLLECTOR_ID:-}"
    # One that was killed takes its partitions back at once.
    group_instance_id: "${env:COLLECTOR_ID:-}"
    # A restart goes on where the last run stopped, and keep_server has stored what came before.
    # A new Collector reads all, of which keep_server takes the last minutes.
    initial_offset: earliest
    message_marking: {after: true, on_error: true}
    # A topic that is created late is found soon.
    metadata: {refresh_interval: 10s}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  marker_map: {storage: file_storage}
  # Holds the spans of programs on other SDKs. Those of recorders that follow the notices pass.
  keep:
    endpoints: ["http://${env:LISTEN_HOST:-localhost}:4319"]
    sample_ratio: ${env:SAMPLE_RATIO:-0.01}
    slow: ${env:KEEP_SLOW:-1s}
    directory: ${env:STATE_DIR:-state}/keep

# With a connector for each way, this Collector's own followers get its notices while Kafka is down.
connectors:
  keep_notice: {storage: file_storage}
  keep_notice/kafka: {storage: file_storage}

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
  kafka:
    brokers: ["${env:KAFKA_BROKER:-localhost:9092}"]
    logs: {topic: "${env:KAFKA_NOTICE_TOPIC:-spanmark-notices}"}
    # Waits for every replica in sync, so that a notice outlasts its broker.
    producer: {required_acks: -1, allow_auto_topic_creation: false}
    retry_on_failure: {initial_interval: 200ms, max_interval: 1s, max_elapsed_time: 0}
    # Notices that wait for Kafka outlast a restart.
    sending_queue: {storage: file_storage, sizer: items, queue_size: 65536}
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
      exporters: [otlp_grpc/jaeger, keep_notice, keep_notice/kafka]
    logs/notices:
      receivers: [keep_notice]
      exporters: [keep_server]
    logs/to_kafka:
      receivers: [keep_notice/kafka]
      exporters: [kafka]
    logs/from_kafka:
      receivers: [kafka]
      exporters: [keep_server]
