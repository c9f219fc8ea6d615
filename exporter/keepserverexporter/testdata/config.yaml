keep_server/none:
keep_server/all:
  endpoint: 127.0.0.1:9
  retention: 1m
  max_notices: 100
  storage: file_storage
  tls: {cert_file: server.crt, key_file: server.key}
  auth: {authenticator: bearertokenauth}
keep_server/empty_endpoint: {endpoint: ""}
keep_server/retention_without_unit: {retention: 300}
keep_server/bad_max_notices: {max_notices: 0}
keep_server/short_write_timeout: {write_timeout: 10s}
keep_server/unknown_key: {max_polls: 5}
