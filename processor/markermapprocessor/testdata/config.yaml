marker_map:

marker_map/all:
  wait: 500ms
  max_open: 1m
  max_markers: 1000
  max_open_intervals: 10
  max_held_mib: 16
  repeat_window: 50
  retry_for: 30s
  shutdown_timeout: 3s
  metadata_keys: [x-tenant]
  metadata_cardinality_limit: 4
  rules:
    - id: fast polls
      match: {name: [poll, "ping, pong"], shorter_than: 1ms, fields: {http.response.status_code: 200}}
      drop: true
    - match: {name: "!poll"}
      name: "{marker.name} {db.table}"
      set: {team: "7", shard: 7}

marker_map/unknown_key:
  wiat: 1s
marker_map/wait_without_unit:
  wait: 2
marker_map/retry_without_unit:
  retry_for: 300
marker_map/timeout_without_unit:
  shutdown_timeout: 30
marker_map/zero_wait:
  wait: 0s
marker_map/max_open_under_wait:
  wait: 10s
  max_open: 5s
marker_map/negative_cap:
  max_markers: -1
marker_map/bytes_for_mib:
  max_held_mib: 268435456
marker_map/repeated_metadata_key:
  metadata_keys: [x-tenant, X-Tenant]
marker_map/unknown_rule_key:
  rules:
    - drop: true
    - match: {nmae: poll}
      drop: true
marker_map/bad_rule_value:
  rules:
    - kind: clint
