// Package inside works out what happened inside spans, from the events of Go's scheduler: what
// their goroutines waited for, who ended each wait, and which code ran.
//
// A [Tracker] is given events and the starts and ends of spans, all in order of time. It knows
// neither where the events come from, a file or the running process, nor whether the spans are
// OpenTelemetry's or the runtime's tasks and regions. It yields markers.
//
// A goroutine's time belongs to the latest open span that the goroutine started. Without one,
// it belongs to the span in which the goroutine was started, while that is open.
package inside

import (
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

const (
	// LongWait is the shortest wait that gets a span. Shorter ones are summed.
	LongWait = int64(time.Millisecond)
	// SampleWeight is the period of package pprof's profiler. A trace does not record it.
	SampleWeight = int64(10 * time.Millisecond)
)

// A Kind says what an event does to its goroutine. Of events at one time, the lower kind comes first.
type Kind uint8

// The kinds.
const (
	// Create makes the goroutine, which then waits for a processor or for its cause.
	Create Kind = iota
	// Stop has it wait, for a processor or anything else.
	Stop
	// Wake ends its wait. It then waits for a processor.
	Wake
	Run
	Sample
	Exit
)

// An Event is one step of a goroutine.
type Event struct {
	Time, Goroutine int64
	// By is the goroutine that creates or wakes this one, or zero.
	By int64
	// Stack may be nil. That of a Wake is the waking goroutine's, and that of a Create has only the first function.
	Stack *Stack
	Kind  Kind
	// Cause is that of a Create or a Stop.
	Cause Cause
	// Earlier says that a Stop came at some time before Time, when the trace begins.
	Earlier bool
}

// A Stack is a call stack, with what it says about a wait.
type Stack struct {
	Text string
	// cause and subject are what a goroutine that stands there waits for.
	cause   Cause
	subject string
	// Unlocks says that a goroutine which stands there releases a lock.
	Unlocks bool
	// isShared says that a goroutine with its outermost function serves all spans alike.
	isShared bool
	// isInPool says that a goroutine which stands there waits for a connection to be free.
	isInPool bool
}

// sharedGoroutines are the beginnings of the names of the first functions of goroutines that
// whoever first needs them starts: the collector's workers, and those of a client's connection.
var sharedGoroutines = []string{
	"runtime.",
	"net/http.(*persistConn).",
	"net/http.(*http2ClientConn).readLoop",
	"golang.org/x/net/http2.(*ClientConn).readLoop",
}

// pools are the functions in which a client waits for a connection.
var pools = []string{"database/sql.(*DB).conn", "net/http.(*Transport).getConn"}

func isIn(f marker.Frame, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}

// NewStack returns nil if there are no frames.
func NewStack(frames marker.Stack) *Stack {
	if len(frames) == 0 {
		return nil
	}
	s := &Stack{Text: frames[:min(len(frames), record.MaxFrames)].String()}
	s.isShared = isIn(frames[len(frames)-1], sharedGoroutines)
	s.isInPool = slices.ContainsFunc(frames, func(f marker.Frame) bool { return slices.Contains(pools, f.Function) })
	s.classify(frames)
	return s
}
