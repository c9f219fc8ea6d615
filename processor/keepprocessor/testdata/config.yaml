keep:
keep/all:
  endpoints: [http://localhost:4319, https://gateway.example.com/v1/notices]
  client:
    headers: {Authorization: Bearer token}
    timeout: 1m
  sample_ratio: 0
  slow: 500ms
  percentile: 99.9
  rules:
    - {service: shop, name: ["GET *", "!GET /health"], at_least: 200ms, failed: true}
    - name: a, b
      attributes: {http.status_code: [429, ">=500"], retried: true}
  per_second: 0.5
  noticed_per_second: 20
  buffer_mib: 16
  directory: /var/lib/spanmark
  retry_for: 30s
  shutdown_timeout: 3s
  metadata_keys: [x-tenant]
  metadata_cardinality_limit: 4

keep/unknown_key: {endpoint: http://localhost:4319}
keep/no_scheme: {endpoints: ["localhost:4319"]}
keep/endpoint_twice: {endpoints: [http://a, http://a]}
keep/client_endpoint: {client: {endpoint: http://a}}
keep/client_timeout: {client: {timeout: 5s}}
keep/percent_for_ratio: {sample_ratio: 10}
keep/ratio_not_a_number: {sample_ratio: .nan}
keep/slow_without_unit: {slow: 500}
keep/ratio_for_percentile: {percentile: 0.99}
keep/no_rate: {per_second: 0}
keep/negative_rate: {noticed_per_second: -1}
keep/bytes_for_mib: {buffer_mib: 67108864}
keep/unknown_rule_key: {rules: [{span: a}]}
keep/empty_rule: {rules: [{name: a}, {}]}
keep/empty_patterns: {rules: [{name: []}]}
keep/no_value: {rules: [{attributes: {a: }}]}
keep/bad_comparison: {rules: [{attributes: {a: ">many"}}]}
keep/rule_without_unit: {rules: [{at_least: 200}]}
keep/repeated_metadata_key: {metadata_keys: [a, A]}
