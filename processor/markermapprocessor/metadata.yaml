type: marker_map

status:
  class: processor
  stability:
    alpha: [traces]

attributes:
  form:
    description: What the marker became.
    type: string
    enum: [span, event]
  phase:
    description: The marker's phase.
    type: string
    enum: [instant, interval, start, end]
  rule:
    description: The rule's id, or its place in the list.
    type: string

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
    processor_marker_map_dropped:
      enabled: true
      stability: alpha
      description: Markers that a rule dropped. A pair counts as one.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
      attributes: [rule]
    processor_marker_map_early:
      enabled: true
      stability: alpha
      description: Markers that were decided before their time, at a cap.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_held:
      enabled: true
      stability: alpha
      description: Markers that wait to be decided.
      unit: "{marker}"
      sum: {value_type: int, monotonic: false}
    processor_marker_map_held_size:
      enabled: true
      stability: alpha
      description: Estimated memory of the held markers, and of the batches that wait to be sent.
      unit: "By"
      sum: {value_type: int, monotonic: false}
    processor_marker_map_late:
      enabled: true
      stability: alpha
      description: Markers that arrived after their place had been decided.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_lost:
      enabled: true
      stability: alpha
      description: Markers that the next consumer refused for good. A pair counts as one.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
      attributes: [form]
    processor_marker_map_malformed:
      enabled: true
      stability: alpha
      description: Spans with marker.phase that are not markers. They pass unchanged.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_open:
      enabled: true
      stability: alpha
      description: Starts that wait for their end.
      unit: "{marker}"
      sum: {value_type: int, monotonic: false}
    processor_marker_map_paired:
      enabled: true
      stability: alpha
      description: Starts that met their end.
      unit: "{interval}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_received:
      enabled: true
      stability: alpha
      description: Markers taken.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
      attributes: [phase]
    processor_marker_map_redacted:
      enabled: true
      stability: alpha
      description: Fields that a rule removed, redacted or stripped.
      unit: "{field}"
      sum: {value_type: int, monotonic: true}
      attributes: [rule]
    processor_marker_map_refused:
      enabled: true
      stability: alpha
      description: Markers in requests that were pushed back, for the sender to retry.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_repeats:
      enabled: true
      stability: alpha
      description: Markers left out because they had been taken before.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_start_unknown:
      enabled: true
      stability: alpha
      description: Ends that were written without a start.
      unit: "{interval}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_unfinished:
      enabled: true
      stability: alpha
      description: Starts that were written without an end.
      unit: "{interval}"
      sum: {value_type: int, monotonic: true}
    processor_marker_map_written:
      enabled: true
      stability: alpha
      description: Markers that the next consumer accepted. A pair counts as one.
      unit: "{marker}"
      sum: {value_type: int, monotonic: true}
      attributes: [form]
    processor_outgoing_items:
      enabled: true
      stability: alpha
      description: Number of items emitted from the processor.
      unit: "{item}"
      sum: {value_type: int, monotonic: true}
