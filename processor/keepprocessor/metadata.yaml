type: keep

status:
  class: processor
  stability:
    alpha: [traces]

tests:
  # Kept spans leave later than the request that they came in.
  skip_context_propagation: true

attributes:
  cause:
    description: Why the spans are lost.
    type: string
    enum: [next_consumer, too_large, damaged]
  reason:
    description: What speaks for the trace, as in spanmark.kept.reason.
    type: string
    enum: [slow, error, rule, percentile, hang, unfinished, notice]

telemetry:
  metrics:
    # The two standard metrics are worded as in processorhelper, since Prometheus
    # takes one description for a name.
    processor_incoming_items:
      enabled: true
      stability: alpha
      description: Number of items passed to the processor.
      unit: "{item}"
      sum: {value_type: int, monotonic: true}
    processor_keep_horizon:
      enabled: true
      stability: alpha
      description: For how long back all spans that arrived are still held.
      unit: "s"
      gauge: {value_type: double, async: true}
    processor_keep_kept:
      enabled: true
      stability: alpha
      description: Traces that were kept.
      unit: "{trace}"
      sum: {value_type: int, monotonic: true, async: true}
      attributes: [reason]
    processor_keep_late_notices:
      enabled: true
      stability: alpha
      description: Notices of traces that began before the horizon, and notices that were missed.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true, async: true}
    processor_keep_lost:
      enabled: true
      stability: alpha
      description: Kept spans that the next consumer did not take, and spans that could not be held or read back.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
      attributes: [cause]
    processor_keep_notices:
      enabled: true
      stability: alpha
      description: Traces that were kept elsewhere, as a notice or a passing span has said.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true, async: true}
    processor_keep_refused:
      enabled: true
      stability: alpha
      description: Spans in requests that were pushed back, for the sender to retry.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    processor_keep_turned_down:
      enabled: true
      stability: alpha
      description: Traces that a reason spoke for, and that its rate had no room for.
      unit: "{trace}"
      sum: {value_type: int, monotonic: true, async: true}
      attributes: [reason]
    processor_keep_waiting:
      enabled: true
      stability: alpha
      description: Kept spans that the next consumer has yet to take.
      unit: "{span}"
      sum: {value_type: int, monotonic: false}
    processor_outgoing_items:
      enabled: true
      stability: alpha
      description: Number of items emitted from the processor.
      unit: "{item}"
      sum: {value_type: int, monotonic: true}
