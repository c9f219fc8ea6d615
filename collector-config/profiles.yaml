# Maps markers and writes one profile for each trace. It needs no backend.

receivers:
  otlp:
    protocols:
      # No backend limits the size of a span here, so both ports take 20 MiB.
      grpc: {endpoint: "${env:LISTEN_HOST:-localhost}:4317", max_recv_msg_size_mib: 20}
      http: {endpoint: "${env:LISTEN_HOST:-localhost}:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 2048}
  marker_map: {storage: file_storage}

exporters:
  gecko:
    directory: ${env:PROFILE_DIR:-profiles}
    storage: file_storage
    group_by: trace
    # Longer than marker_map's wait, so that markers join their trace's file.
    trace_wait: 10s
    rotation: {max_files: 1000, max_total_mib: 1024}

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
      processors: [memory_limiter, marker_map]
      exporters: [gecko]
