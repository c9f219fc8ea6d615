# Default rules for Java Flight Recorder files.
rules:
  # Private data: variables, properties, command lines and dumps can hold secrets.

  - id: environment
    match:
      type:
        - jdk.InitialEnvironmentVariable
        - jdk.InitialSystemProperty
        - jdk.InitialSecurityProperty
        - jdk.JVMInformation
        - jdk.OSInformation
        - jdk.VirtualizationInformation
        - jdk.CPUInformation
        - jdk.SystemProcess
        - jdk.NativeLibrary
        - jdk.JavaAgent
        - jdk.NativeAgent
        - jdk.ModuleExport
        - jdk.ModuleRequire
        - jdk.ThreadDump
    drop: true

  - id: command lines
    match: {type: jdk.ProcessStart}
    redact: [command]

  - id: security properties
    match: {type: jdk.SecurityPropertyModification}
    redact: [value]

  # Noise.

  - id: settings
    match: {type: [jdk.ActiveRecording, jdk.ActiveSetting, jdk.Flush, "jdk.*Flag", "jdk.*FlagChanged", "jdk.*Configuration"]}
    drop: true

  - id: periodic statistics
    match:
      type:
        - jdk.*Statistics
        - jdk.*Usage
        - jdk.*UsageTotal
        - jdk.*Utilization
        - jdk.*CPULoad
        - jdk.ContainerCPUThrottling
        - jdk.CPUTimeStampCounter
        - jdk.ThreadContextSwitchRate
        - jdk.PhysicalMemory
        - jdk.ResidentSetSize
        - jdk.SwapSpace
        - jdk.DeprecatedInvocation
    drop: true

  # Nearly all are of threads that wait in a system call.
  - id: native samples
    match: {type: jdk.NativeMethodSample}
    drop: true

  - id: TLAB allocations
    match: {type: "jdk.ObjectAllocation*TLAB"}
    drop: true

  # A collection keeps its phases, its heap summaries and its failures.
  - id: GC details
    match:
      subcategory: [GC / Detailed, GC / Heap, GC / Metaspace]
      type: ["jdk.*", "!jdk.GCHeapSummary", "!*Failed", "!*Failure", "!*OOM", "!jdk.ZAllocationStall", "!jdk.ZThreadPhase"]
    drop: true

  # Each repeats the times of its jdk.GarbageCollection.
  - id: GC repeats
    match: {type: [jdk.YoungGarbageCollection, jdk.OldGarbageCollection, jdk.ParallelOldGarbageCollection, jdk.G1GarbageCollection]}
    drop: true

  # Garbage collection.

  - id: collections
    match: {type: jdk.GarbageCollection}
    name: "GC {name}"

  - id: GC phases
    match: {type: ["jdk.GCPhase*", jdk.ZThreadPhase]}
    name: "{name}"

  - id: VM operations
    match: {type: jdk.ExecuteVMOperation}
    name: "VM operation {operation}"

  # Monitors.

  - id: contended monitors
    match: {type: jdk.JavaMonitorEnter}
    name: "lock {monitorClass}"

  - id: monitor waits
    match: {type: jdk.JavaMonitorWait}
    name: "wait on {monitorClass}"

  - id: parks
    match: {type: jdk.ThreadPark}
    name: "park on {parkedClass}"

  # Files and sockets.

  - id: files
    match: {type: [jdk.FileRead, jdk.FileWrite, jdk.FileForce]}
    rename_fields: {path: file.path}

  - id: sockets
    match: {type: [jdk.SocketRead, jdk.SocketWrite]}
    rename_fields: {address: network.peer.address, port: network.peer.port}
    name: "{marker.name} {network.peer.address}"

  # Code.

  - id: exceptions
    match: {type: [jdk.JavaExceptionThrow, jdk.JavaErrorThrow]}
    rename_fields: {thrownClass: exception.type, message: exception.message}
    name: exception

  - id: samples
    match: {type: jdk.ExecutionSample}
    name: CPU sample

  - id: traced methods
    match: {type: jdk.MethodTrace}
    name: "{method}"
