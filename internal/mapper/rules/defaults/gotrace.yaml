# Default rules for Go execution traces.
rules:
  # Each cycle's "GC sweep phase" holds their number, time and bytes.
  - id: single sweeps
    match: {type: go.sweep}
    drop: true

  - id: tasks
    match: {type: go.task}
    rename_fields: {id: go.task.id}

  - id: logs
    match: {type: go.log}
    rename_fields: {category: go.log.category, message: go.log.message}
    name: ["{go.log.category}", log]
