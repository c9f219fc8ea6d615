type: slow_phase

status:
  class: processor
  stability:
    alpha: [traces]

tests:
  # Spans leave later than the request that they came in.
  skip_context_propagation: true

attributes:
  budget:
    description: The budget's name as configured, after its service if it has one, or "(own)" for a span that carries its budget.
    type: string
  phase:
    description: The phase to blame, or "(other)" past max_phases.
    type: string
  reason:
    description: Why the trace was no longer held.
    type: string
    enum: [complete, late, max_hold, memory, shutdown]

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
    processor_outgoing_items:
      enabled: true
      stability: alpha
      description: Number of items emitted from the processor.
      unit: "{item}"
      sum: {value_type: int, monotonic: true}
    processor_slow_phase_held:
      enabled: true
      stability: alpha
      description: Spans that wait to be judged or sent.
      unit: "{span}"
      sum: {value_type: int, monotonic: false}
    processor_slow_phase_held_size:
      enabled: true
      stability: alpha
      description: Estimated memory of the held spans.
      unit: "By"
      sum: {value_type: int, monotonic: false}
    processor_slow_phase_lost:
      enabled: true
      stability: alpha
      description: Spans that the next consumer refused for good.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    processor_slow_phase_received:
      enabled: true
      stability: alpha
      description: Spans taken.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    processor_slow_phase_refused:
      enabled: true
      stability: alpha
      description: Spans in requests that were pushed back, for the sender to retry.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    processor_slow_phase_released:
      enabled: true
      stability: alpha
      description: Traces, or parts of traces, that were judged.
      unit: "{trace}"
      sum: {value_type: int, monotonic: true}
      attributes: [reason]
    processor_slow_phase_unjudged:
      enabled: true
      stability: alpha
      description: Spans over budget that got no verdict, as when spans below them had already left.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    processor_slow_phase_verdicts:
      enabled: true
      stability: alpha
      description: Spans over budget, by the phase to blame.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
      attributes: [budget, phase]
    processor_slow_phase_written:
      enabled: true
      stability: alpha
      description: Spans that the next consumer accepted.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
