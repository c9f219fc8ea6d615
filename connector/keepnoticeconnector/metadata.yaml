type: keep_notice

status:
  class: connector
  stability:
    alpha: [traces_to_logs]

attributes:
  reason:
    description: Why the trace is kept, or "unknown" if its spans give no reason that this release knows.
    type: string

telemetry:
  metrics:
    connector_keep_notice_lost:
      enabled: true
      stability: alpha
      description: Notices that found no room, were refused for good, or were left at shutdown.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true}
    connector_keep_notice_made:
      enabled: true
      stability: alpha
      description: Traces that caused a notice.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true}
      attributes: [reason]
    connector_keep_notice_sent:
      enabled: true
      stability: alpha
      description: Notices that the next consumer accepted.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true}
