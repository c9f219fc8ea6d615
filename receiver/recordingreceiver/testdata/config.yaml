recording/least:
  directories: [recordings]
recording/all:
  directories: [/var/lib/a, /var/lib/b]
  exclude: ["*.log"]
  poll_interval: 10s
  settle: 1m
  storage: file_storage/state
  delete_after_send: true
  shutdown_timeout: 3s
  reveal_attributes: true
  max_batch_bytes: 500
  keep_all: true
  symbols: /usr/bin/shop
  limits: {max_bytes: 1, max_expansion: 2, max_record_bytes: 3, max_depth: 4, max_markers: 5, max_open_intervals: 6}
recording/rules:
  directories: [r]
  rules:
    - {id: noise, match: {name: "poll*"}, drop: true}

recording/no_directories:
recording/empty_directory: {directories: [""]}
recording/bad_exclude: {directories: [r], exclude: ["[a"]}
recording/exclude_with_folder: {directories: [r], exclude: ["old/*.json"]}
recording/poll_interval_without_unit: {directories: [r], poll_interval: 5}
recording/bad_settle: {directories: [r], settle: 0s}
recording/bad_shutdown_timeout: {directories: [r], shutdown_timeout: 0s}
recording/bad_max_batch_bytes: {directories: [r], max_batch_bytes: 0}
recording/bad_limit: {directories: [r], limits: {max_depth: 0}}
recording/bad_rule: {directories: [r], rules: [{id: r, kind: sideways}]}
recording/unknown_key: {directories: [r], include: [x]}
