# Sends what crashed processes left in their recordings to Jaeger.
# RECORDING_DIR is the folder that the program gives to bridge.WithDir.
# Run this as the program's user, or in a group that shares the folder (docs/folder.md).

receivers:
  recording:
    directories: ["${env:RECORDING_DIR:-recordings}"]
    # A hang snapshot is of a process that runs on, and sends those spans itself.
    # Only root can list a volume's lost+found.
    exclude: ["hang-*", "lost+found"]
    storage: file_storage

exporters:
  otlp_grpc/jaeger:
    endpoint: ${env:JAEGER_ENDPOINT:-localhost:14317}
    tls: {insecure: true}
    # The files are the queue. The receiver moves on only when Jaeger has a
    # batch, and retries until then, so a sidecar that is killed loses nothing.
    sending_queue: {enabled: false}
    retry_on_failure: {enabled: false}
    timeout: 30s
    # This tells the receiver whether Jaeger took every span of a batch.
    middlewares: [{id: delivery_receipt}]

extensions:
  health_check:
    endpoint: ${env:LISTEN_HOST:-localhost}:13133
    component_health: {include_recoverable_errors: true, include_permanent_errors: true}
  file_storage:
    directory: ${env:STATE_DIR:-state}
    create_directory: true
  delivery_receipt:

service:
  extensions: [health_check, file_storage, delivery_receipt]
  pipelines:
    traces:
      receivers: [recording]
      exporters: [otlp_grpc/jaeger]
