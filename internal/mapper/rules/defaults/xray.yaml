# Default rules for XRay logs.
rules:
  # Jaeger counts in microseconds, and most of such a call's time is XRay's own.
  - id: calls under 1µs
    match: {type: function, phase: interval, shorter_than: 1us}
    drop: true
