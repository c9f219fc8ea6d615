type: keep_server

status:
  class: exporter
  stability:
    alpha: [logs]

sending_queue:
  support: omitted
  rationale: Clients fetch the notices, and taking one never waits for them.

tests:
  config:
    endpoint: localhost:0

attributes:
  outcome:
    description: Whether the record was a new notice, one that the server has, one older than the retention, or no notice.
    type: string
    enum: [new, repeat, expired, invalid]

telemetry:
  metrics:
    exporter_keep_server_evicted:
      enabled: true
      stability: alpha
      description: Notices that max_notices pushed out before their retention was over.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true}
    exporter_keep_server_missed:
      enabled: true
      stability: alpha
      description: Notices that were gone when a client came for them, counted for each client.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true}
    exporter_keep_server_polls:
      enabled: true
      stability: alpha
      description: Polls that are open.
      unit: "{poll}"
      sum: {value_type: int, monotonic: false}
    exporter_keep_server_received:
      enabled: true
      stability: alpha
      description: Log records taken.
      unit: "{record}"
      sum: {value_type: int, monotonic: true}
      attributes: [outcome]
    exporter_keep_server_served:
      enabled: true
      stability: alpha
      description: Notices written to clients, counted for each client.
      unit: "{notice}"
      sum: {value_type: int, monotonic: true}
