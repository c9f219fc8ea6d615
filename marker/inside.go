package marker

// The types of the markers that say what happened inside a span. A wait is an interval with
// [KeyWait] and [KeyStack]. The others are instants, and so become events of the span.
const (
	TypeWait = "wait"
	// TypeShortWaits sums the waits that got no span. It has the key [ShortWaitsKey] for each reason.
	TypeShortWaits = "short waits"
	// TypeSample has a [KeyStack] at which the span's code was seen running.
	TypeSample = "CPU sample"
)

// Attributes of a wait.
const (
	// KeyWait is the reason: "lock", "channel", "select", "sync" for a WaitGroup or a Cond,
	// "network", "sleep", "syscall", "processor", "gc" or "other".
	KeyWait = "wait.reason"
	// KeyWaitBackground is true on the waits, and their sum, of goroutines that the span's own had
	// started. They count for the span, which did not have to wait for them. An open span that seems
	// handed over has it on the waits and samples of the goroutine that started it.
	KeyWaitBackground = "wait.background"
	// KeyWaitOngoing is true if the wait had not ended when it was recorded.
	KeyWaitOngoing = "wait.ongoing"
	// KeyEndedByStack is the stack of the goroutine that ended the wait.
	KeyEndedByStack = "wait.ended_by.stacktrace"
	// KeyBehindStack is there if a lock was held for longer by another goroutine, further ahead
	// in its queue. It is where that goroutine released the lock.
	KeyBehindStack = "wait.behind.stacktrace"
	// KeyWaitLink is on a wait's links to the spans of those two goroutines. It is [LinkEndedBy] or [LinkBehind].
	KeyWaitLink = "wait.link"

	LinkEndedBy = "ended_by"
	LinkBehind  = "behind"
)

// ShortWaitsKey returns the key of the nanoseconds that were waited for a reason.
func ShortWaitsKey(reason string) string { return "wait." + reason + "_ns" }

// Attributes of a sample, which stands for all those of one stack in one span.
const (
	KeySampleCount = "sample.count"
	// KeySampleWeight is the nanoseconds that they stand for together.
	KeySampleWeight = "sample.weight_ns"
)
