type: gecko

status:
  class: exporter
  stability:
    alpha: [traces]

sending_queue:
  support: omitted
  rationale: The exporter gathers spans into profiles by itself, and pushes back when it can hold no more.

tests:
  config:
    directory: testdata/profiles
    rotation: {max_files: 1}

attributes:
  trigger:
    description: What completed the profile.
    type: string
    enum: [time, size, memory, shutdown]

telemetry:
  metrics:
    exporter_gecko_held_size:
      enabled: true
      stability: alpha
      description: Memory of the held spans, as max_held_mib measures it.
      unit: "By"
      sum: {value_type: int, monotonic: false}
    exporter_gecko_profiles_deleted:
      enabled: true
      stability: alpha
      description: Files that rotation deleted.
      unit: "{profile}"
      sum: {value_type: int, monotonic: true}
    exporter_gecko_profiles_written:
      enabled: true
      stability: alpha
      description: Files written.
      unit: "{profile}"
      sum: {value_type: int, monotonic: true}
      attributes: [trigger]
    exporter_gecko_spans_dropped:
      enabled: true
      stability: alpha
      description: Spans that were accepted and could not be written.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    exporter_gecko_spans_held:
      enabled: true
      stability: alpha
      description: Spans that are accepted and not yet in a file.
      unit: "{span}"
      sum: {value_type: int, monotonic: false}
    exporter_gecko_spans_written:
      enabled: true
      stability: alpha
      description: Spans written to files.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    exporter_gecko_write_failures:
      enabled: true
      stability: alpha
      description: Attempts to write a file that failed.
      unit: "{attempt}"
      sum: {value_type: int, monotonic: true}
