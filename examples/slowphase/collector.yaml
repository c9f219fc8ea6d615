# Adds verdicts to the searches on their way to Jaeger:
#
#   bin/spanmark-collector --config collector-config/jaeger.yaml --config examples/slowphase/collector.yaml
#   go run ./examples/slowphase -endpoint http://localhost:4318

processors:
  slow_phase:
    storage: file_storage
    budgets:
      - {service: shop, name: search, duration: 50ms}
    phase_wait: ["wait for *"]

service:
  pipelines:
    traces:
      processors: [memory_limiter, marker_map, slow_phase]
