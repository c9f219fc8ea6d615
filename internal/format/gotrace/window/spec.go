package window

// The types of events, as Go's internal/trace/tracev2 numbers them.
const (
	evBatch = iota + 1
	evStacks
	evStack
	evStrings
	evString
	evCPUSamples
	evCPUSample
	evFrequency
	evProcsChange
	evProcStart
	evProcStop
	evProcSteal
	evProcStatus
	evGoCreate
	evGoCreateSyscall
	evGoStart
	evGoDestroy
	evGoDestroySyscall
	evGoStop
	evGoBlock
	evGoUnblock
	evGoSyscallBegin
	evGoSyscallEnd
	evGoSyscallEndBlocked
	evGoStatus
	evSTWBegin
	evSTWEnd
	evGCActive
	evGCBegin
	evGCEnd
	evGCSweepActive
	evGCSweepBegin
	evGCSweepEnd
	evGCMarkAssistActive
	evGCMarkAssistBegin
	evGCMarkAssistEnd
	evHeapAlloc
	evHeapGoal
	evGoLabel
	evUserTaskBegin
	evUserTaskEnd
	evUserRegionBegin
	evUserRegionEnd
	evUserLog
	evGoSwitch
	evGoSwitchDestroy
	evGoCreateBlocked
	evGoStatusStack
	evExperimentalBatch
	evSync
	evClockSnapshot
	evEndOfGeneration
)

// evSpan is the first of the events that GODEBUG=traceallocfree=1 adds.
const evSpan = 128

// maxNumbers is the greatest of numbersIn.
const maxNumbers = 5

// numbersIn says how many numbers follow the type of each event in a thread's batch. The first
// is the ticks since the event before. It is zero for a type that cannot be there.
var numbersIn = [256]uint8{
	evProcsChange: 3, evProcStart: 3, evProcStop: 1, evProcSteal: 4, evProcStatus: 3,
	evGoCreate: 4, evGoCreateSyscall: 2, evGoCreateBlocked: 4, evGoDestroy: 1, evGoDestroySyscall: 1,
	evGoStart: 3, evGoStop: 3, evGoBlock: 3, evGoUnblock: 4, evGoSwitch: 3, evGoSwitchDestroy: 3,
	evGoSyscallBegin: 3, evGoSyscallEnd: 1, evGoSyscallEndBlocked: 1, evGoStatus: 4, evGoStatusStack: 5,
	evSTWBegin: 3, evSTWEnd: 1, evGCActive: 2, evGCBegin: 3, evGCEnd: 2,
	evGCSweepActive: 2, evGCSweepBegin: 2, evGCSweepEnd: 3,
	evGCMarkAssistActive: 2, evGCMarkAssistBegin: 2, evGCMarkAssistEnd: 1, evHeapAlloc: 2, evHeapGoal: 2,
	evGoLabel: 2, evUserTaskBegin: 5, evUserTaskEnd: 3, evUserRegionBegin: 4, evUserRegionEnd: 4, evUserLog: 5,
	evSpan: 4, evSpan + 1: 4, evSpan + 2: 2, evSpan + 3: 3, evSpan + 4: 3, evSpan + 5: 2,
	evSpan + 6: 3, evSpan + 7: 3, evSpan + 8: 2,
}

// The states of a goroutine in an evGoStatus.
const (
	stateRunnable = iota + 1
	stateRunning
	stateSyscall
	stateWaiting
)
