package marker

// Attributes of the spans and events that markers become.
const (
	KeyCategory    = "marker.category"
	KeySubcategory = "marker.subcategory"
	KeyType        = "marker.type"
	KeyWindow      = "marker.window.id"
	KeyThreadID    = "thread.id"
	KeyThreadName  = "thread.name"
	KeyStack       = "code.stacktrace"

	// KeySchema is an attribute of the instrumentation scope that stands for a
	// marker type. It holds the [Schema] as JSON.
	KeySchema = "marker.schema"
)

// Attributes of a span that carries an unmapped marker over OTLP.
const (
	// KeyPhase makes a span a marker. It holds a [Phase] by name.
	KeyPhase = "marker.phase"
	// KeyPair holds [Marker.Key].
	KeyPair = "marker.key"
	// KeyAsync holds [Marker.Async]. Where it is absent, a marker is
	// asynchronous if it has a pairing key.
	KeyAsync = "marker.async"
	// KeyRoot, if true, says that a marker without a parent keeps its trace
	// id, because other spans of that trace name it as their parent.
	KeyRoot = "marker.root"
)

// Boolean attributes that say what is not known of a span. They are present
// only when true.
const (
	// KeySynthetic is on a root or carrier span that no marker stands for.
	KeySynthetic = "spanmark.synthetic"
	// KeyUnfinished says that no end was seen. The span ends at the last time known.
	KeyUnfinished = "spanmark.unfinished"
	// KeyStartUnknown says that no start was seen. The span starts at the first time known.
	KeyStartUnknown = "spanmark.start_unknown"
	// KeyIncomplete says that some of the span's records were overwritten or damaged.
	KeyIncomplete = "spanmark.incomplete"
	// KeyClockEstimated is on the resource of a source that had no wall clock.
	KeyClockEstimated = "spanmark.clock_estimated"
)

// Attributes about the traces that no sampler chose, and that are exported after all.
const (
	// KeyKept is true on each span of such a trace.
	KeyKept = "spanmark.kept"
	// KeyKeptReason says why its process kept the trace: "slow", "error", "call", "rule",
	// "percentile", "hang", "unfinished", "holder", or "notice" if another process had kept it.
	KeyKeptReason = "spanmark.kept.reason"
	// KeyFollowsNotices is true on the resource of a recorder that holds its own unsampled
	// spans, and sends them when another process keeps their trace.
	KeyFollowsNotices = "spanmark.follows_notices"
)

// KeyWithheld is true on a span that was sent from a recording without its attribute
// values and its status message, since the program might have hidden those.
const KeyWithheld = "spanmark.withheld"

// Attributes that say, beside [KeyStack], where the goroutine of an unfinished span stood.
const (
	// KeyGoroutineState is "running", "runnable", "syscall", "waiting" or "exited".
	KeyGoroutineState = "goroutine.state"
	// KeyWaitReason is the runtime's word for a wait, such as "chan receive".
	KeyWaitReason = "goroutine.wait_reason"
	// KeyStackAge is how many nanoseconds before the span's end the stack was taken.
	KeyStackAge = "spanmark.stack_age_ns"

	// EventGoroutine names an event for goroutines that the span's own had started.
	// KeyGoroutineCount says how many of them stood in one place.
	EventGoroutine    = "goroutine"
	KeyGoroutineCount = "goroutine.count"
)

// KeyCrash is true on the span whose last exception ended its process.
const KeyCrash = "spanmark.crash"

// Attributes of a span named "hang", which tells of its parent while that is still open.
const (
	// KeyHungName is the parent's name.
	KeyHungName = "spanmark.hang.name"
	// KeyHungFor is how many nanoseconds the parent had been open.
	KeyHungFor = "spanmark.hang.open_ns"
)

// KeyDroppedLines counts, on a line of a log, those that were dropped since the one before it.
const KeyDroppedLines = "spanmark.dropped_lines"
