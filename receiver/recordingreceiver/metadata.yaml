type: recording

status:
  class: receiver
  stability:
    alpha: [traces]

tests:
  config:
    directories: [testdata/absent]

attributes:
  outcome:
    description: How reading the file ended.
    type: string
    enum: [sent, damaged, refused, failed]
  state:
    description: Why the file is not read yet.
    type: string
    enum: [settling, live]

telemetry:
  metrics:
    receiver_recording_files_held:
      enabled: true
      stability: alpha
      description: Files that are being waited for, as of the latest scan.
      unit: "{file}"
      gauge: {value_type: int}
      attributes: [state]
    receiver_recording_files_read:
      enabled: true
      stability: alpha
      description: Files read.
      unit: "{file}"
      sum: {value_type: int, monotonic: true}
      attributes: [outcome]
    receiver_recording_spans_dropped:
      enabled: true
      stability: alpha
      description: Spans that were refused as bad, or that a backend rejected. Their files stay.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
    receiver_recording_spans_unfinished:
      enabled: true
      stability: alpha
      description: Spans sent of which no end was recorded.
      unit: "{span}"
      sum: {value_type: int, monotonic: true}
