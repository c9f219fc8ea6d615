keep_notice/all: {storage: file_storage, max_waiting: 10, shutdown_timeout: 2s}
keep_notice/bad_max_waiting: {max_waiting: 0}
keep_notice/timeout_without_unit: {shutdown_timeout: 5}
keep_notice/unknown_key: {reasons: [slow]}
