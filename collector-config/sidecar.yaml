# Sends what crashed processes left in their recordings to Jaeger.
# RECORDING_DIR is the folder that the program gives to bridge.WithDir.
# Only their owner can read recordings, so run this as the same user.

receivers:
  recording:
    directories: ["${env:RECORDING_DIR:-recordings}"]
    # A hang snapshot is of a process that runs on, and sends those spans itself.
    exclude: ["hang-*"]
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

extensions:
  health_check: {endpoint: "${env:LISTEN_HOST:-localhost}:13133"}
  file_storage:
    directory: ${env:STATE_DIR:-state}
    create_directory: true

service:
  extensions: [health_check, file_storage]
  pipelines:
    traces:
      receivers: [recording]
      exporters: [otlp_grpc/jaeger]
