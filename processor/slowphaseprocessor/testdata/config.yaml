slow_phase:

slow_phase/all:
  budgets:
    - {service: frontend, name: GET /cart, duration: 100ms}
    - {name: "GET *", duration: 1s}
  phase_by: [db.system.name]
  phase_exclude: [sleep]
  phase_wait: ["wait for *"]
  wait: 500ms
  max_hold: 10s
  max_held_mib: 16
  max_phases: 5
  retry_for: 30s
  shutdown_timeout: 3s
  metadata_keys: [x-tenant]
  metadata_cardinality_limit: 4

slow_phase/unknown_key: {budget: []}
slow_phase/unknown_budget_key: {budgets: [{name: a, limit: 1s}]}
slow_phase/no_name: {budgets: [{duration: 1s}]}
slow_phase/no_duration: {budgets: [{name: a}]}
slow_phase/budget_without_unit: {budgets: [{name: a, duration: 1s}, {name: b, duration: 250}]}
slow_phase/budget_twice: {budgets: [{name: a, duration: 1s}, {name: a, duration: 2s}]}
slow_phase/budget_past_hold: {budgets: [{name: a, duration: 5m}]}
slow_phase/empty_phase: {phase_wait: [a, ""]}
slow_phase/wait_without_unit: {wait: 2}
slow_phase/max_hold_under_wait: {max_hold: 1s}
slow_phase/bytes_for_mib: {max_held_mib: 268435456}
slow_phase/no_phases: {max_phases: 0}
slow_phase/repeated_metadata_key: {metadata_keys: [x-tenant, X-Tenant]}
