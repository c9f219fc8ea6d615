# Default rules for Firefox profiles.
rules:
  # Private data.

  - id: private browsing
    match: {fields: {firefox.private_browsing: "true"}}
    drop: true

  # Glean's markers hold the client id.
  - id: telemetry
    match: {category: Telemetry}
    drop: true

  - id: preferences
    match: {type: [Preference, PreferenceRead]}
    drop: true

  - id: screenshots
    match: {type: CompositorScreenshot}
    drop: true

  # MOZ_LOG lines can hold cookies and other headers.
  - id: logs
    match: {type: Log}
    drop: true

  # Noise.

  # The parent process records each request of a page too.
  - id: duplicate requests
    match: {fields: {firefox.request.duplicate: "true"}}
    drop: true

  - id: flows
    match: {type: ["*Flow*", "!FlowStackTextMarker"]}
    drop: true

  - id: ipc
    match: {type: [IPC, FrameMessage, JSActorMessage]}
    drop: true

  - id: allocations
    match: {type: [JS allocation, Native allocation]}
    drop: true

  - id: scheduling
    match:
      type: [Awake, AddRemoveTimer, VsyncTimestamp, IdlePurgePeek, ProcessingTime, WakeUpCount]
    drop: true

  - id: network internals
    match: {type: [ChannelMarker, NetIO, Url]}
    drop: true

  - id: bookkeeping
    match:
      name:
        - Profilers handover
        - SocketTransportService::Poll
        - CacheDisposition
        - SetNeedStyleFlush
        - Render reason *
        - RefreshDriverTick waiting for *
        - NumDrawCalls
        - NumPictureCacheInvalidated
        - SampleAnimation
        - GC Interrupt
    drop: true

  # These run on other threads. The slice's phases hold their time.
  - id: parallel marking
    match: {name: Parallel marking *}
    drop: true

  - id: brief internals
    match:
      name: [NotifyObservers, Category observer notification, GetService, "nsDirectoryService::Get", Perform microtasks, Image Paint]
      phase: interval
      shorter_than: 1ms
    drop: true

  # Requests.

  - id: requests
    match: {type: Network}
    rename_fields:
      URI: url.full
      requestMethod: http.request.method
      responseStatus: http.response.status_code
      count: http.response.body.size
      contentType: firefox.request.content_type
      cache: firefox.request.cache
      id: firefox.request.id
      status: firefox.request.outcome
      requestStatus: firefox.request.result
      pri: firefox.request.priority
      RedirectURI: firefox.request.redirect_url
      redirectType: firefox.request.redirect_type
      redirectId: firefox.request.redirect_id
    name: ["{http.request.method} {url.path}", "{http.request.method}", HTTP]
    kind: client

  - id: failed requests
    match: {type: Network, fields: {error.type: "*"}}
    status: error

  # Names.

  - id: user timing
    match: {type: UserTiming}
    name: "{name}"

  - id: console timing
    match: {type: ConsoleTiming}
    name: "{label}"

  - id: dom events
    match: {type: DOMEvent}
    name: "{eventType} event"

  - id: reflow
    match: {name: Reflow (sync)}
    name: Layout

  - id: interruptible reflow
    match: {name: Reflow (interruptible)}
    name: Layout (interruptible)

  - id: styles
    match: {type: Styles}
    name: Recalculate styles

  - id: flushes
    match: {name: DoFlushPendingNotifications}
    name: ["Flush {name}", Flush]

  - id: frames
    match: {name: RefreshDriverTick}
    name: Update the rendering

  - id: major collections
    match: {type: GCMajor}
    name: GC major

  - id: slices
    match: {type: GCSlice}
    name: GC slice

  - id: minor collections
    match: {type: GCMinor}
    name: GC minor

  - id: minor collections that open a major
    match: {type: GCMinor, fields: {firefox.gc.role: opens_major}}
    name: GC minor (opens major)

  - id: minor collections between slices
    match: {type: GCMinor, fields: {firefox.gc.role: between_slices}}
    name: GC minor (between slices)

  - id: cycle collections
    match: {type: CC}
    name: Cycle collection

  - id: cycle collection slices
    match: {name: CCSlice}
    name: Cycle collection slice

  - id: sent messages
    match: {type: IPC, fields: {direction: sending}}
    name: "send {messageType}"
    kind: producer

  - id: received messages
    match: {type: IPC, fields: {direction: receiving}}
    name: "receive {messageType}"
    kind: consumer

  # A URL's query can hold secrets, and Firefox puts URLs in many texts.
  - id: url queries
    strip_url: ["*", marker.name, code.stacktrace]
