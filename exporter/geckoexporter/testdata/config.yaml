gecko/least:
  directory: profiles
gecko/all:
  directory: /var/lib/profiles
  group_by: trace
  window: 5m
  trace_wait: 3s
  max_held_mib: 64
  redact: [db.query.text, http.request.header.*]
  max_lanes: 4
  rotation: {max_profile_mib: 8, max_files: 0, max_total_mib: 200}

gecko/no_directory:
gecko/bad_group_by: {directory: p, group_by: service}
gecko/window_without_unit: {directory: p, window: 60}
gecko/bad_trace_wait: {directory: p, trace_wait: -1s}
gecko/bad_max_lanes: {directory: p, max_lanes: 0}
gecko/bad_max_held_mib: {directory: p, max_held_mib: 4}
gecko/bad_max_profile_mib: {directory: p, rotation: {max_profile_mib: 0}}
gecko/bad_max_files: {directory: p, rotation: {max_files: -1}}
gecko/bad_max_total_mib: {directory: p, rotation: {max_total_mib: -1}}
gecko/bytes_for_mib: {directory: p, max_held_mib: 134217728}
gecko/too_many_lanes: {directory: p, max_lanes: 1001}
gecko/unknown_key: {directory: p, rotation: {max_days: 3}}
