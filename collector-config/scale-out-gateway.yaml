# The first tier of scale-out: takes OTLP and partitions it into Kafka by trace
# id. It holds no state, so any load balancer can spread senders over several.

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:LISTEN_HOST:-localhost}:4317"}
      http: {endpoint: "${env:LISTEN_HOST:-localhost}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}

exporters:
  kafka:
    brokers: ["${env:KAFKA_BROKER:-localhost:9092}"]
    traces: {topic: "${env:KAFKA_TOPIC:-spanmark}"}
    partition_traces_by_id: true
    producer:
      # Waits for every replica in sync. It also makes writes idempotent, so
      # that the gateway's own retries neither repeat nor reorder messages.
      required_acks: -1
      compression: lz4
      # A message is one trace's share of one request. The topic's
      # max.message.bytes must be as large.
      max_message_bytes: 8000000
      # A topic with the broker's defaults has one partition and one replica,
      # and refuses 1 MB for good. Until the topic exists, senders retry.
      allow_auto_topic_creation: false
    # Without a queue, a sender is answered only when Kafka has its spans.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}

extensions:
  health_check:
    endpoint: ${env:LISTEN_HOST:-localhost}:13133
    component_health: {include_recoverable_errors: true, include_permanent_errors: true}

service:
  extensions: [health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter]
      exporters: [kafka]
