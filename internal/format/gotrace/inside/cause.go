package inside

import (
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// A Cause is what a goroutine waits for.
type Cause uint8

// The causes.
const (
	// Unknown leaves it to the stack to say.
	Unknown Cause = iota
	Lock
	Channel
	Select
	// Sync is a WaitGroup or a Cond.
	Sync
	Network
	Sleep
	Syscall
	Processor
	Collector
	causeCount
)

var causes = [causeCount]struct {
	// reason is the value of [marker.KeyWait], and subject ends the name of a wait.
	reason, subject, category string
}{
	Unknown:   {"other", "the runtime", "Other"},
	Lock:      {"lock", "a lock", "Lock"},
	Channel:   {"channel", "a channel", "Queue"},
	Select:    {"select", "a select", "Queue"},
	Sync:      {"sync", "sync.Cond", "Queue"},
	Network:   {"network", "the network", "Network"},
	Sleep:     {"sleep", "time.Sleep", "Other"},
	Syscall:   {"syscall", "a system call", "IO"},
	Processor: {"processor", "a processor", "Queue"},
	Collector: {"gc", "the garbage collector", "GC"},
}

// CauseNamed takes the reason that an execution trace gives for a goroutine that blocks. Its
// "sync" covers locks and WaitGroups alike, and so is Unknown.
func CauseNamed(reason string) Cause {
	switch reason {
	case "chan send", "chan receive":
		return Channel
	case "select":
		return Select
	case "sync.(*Cond).Wait":
		return Sync
	case "network":
		return Network
	case "sleep":
		return Sleep
	case "preempted":
		return Processor
	case "GC mark assist wait for work", "wait until GC ends", "GC weak to strong wait":
		return Collector
	}
	return Unknown
}

// blockingCalls are the beginnings of the names of the functions in which goroutines wait.
var blockingCalls = []struct {
	prefix  string
	cause   Cause
	subject string
}{
	{"sync.(*Mutex).", Lock, "sync.Mutex"},
	{"sync.(*RWMutex).", Lock, "sync.RWMutex"},
	{"sync.(*Once).", Lock, "sync.Once"},
	{"internal/poll.(*fdMutex).", Lock, "a file's lock"},
	{"sync.(*WaitGroup).Wait", Sync, "sync.WaitGroup"},
	{"sync.(*Cond).Wait", Sync, ""},
	{"runtime.chansend", Channel, ""},
	{"runtime.chanrecv", Channel, ""},
	{"runtime.selectgo", Select, ""},
	{"internal/poll.runtime_pollWait", Network, ""},
	{"time.Sleep", Sleep, ""},
}

// classify looks at the frames of the runtime and of package sync at the top of a stack. The
// outermost decides, since an RWMutex and a Once wait in a Mutex.
func (s *Stack) classify(frames marker.Stack) {
	for _, f := range frames {
		isBlocking := false
		for _, call := range blockingCalls {
			if strings.HasPrefix(f.Function, call.prefix) {
				s.cause, s.subject, isBlocking = call.cause, call.subject, true
			}
		}
		if s.cause == Lock && strings.HasSuffix(strings.ToLower(f.Function), "unlock") {
			s.Unlocks = true
		}
		if !isBlocking && !isBelowBlockingCalls(f.Function) {
			return
		}
	}
}

func isBelowBlockingCalls(function string) bool {
	name, _, _ := strings.Cut(function, ".")
	return name == "runtime" || name == "sync" || name == "internal/sync" || name == "internal/poll"
}

// canBeEndedByAGoroutine is false where the runtime ends the wait, on whichever goroutine is at hand.
func (c Cause) canBeEndedByAGoroutine() bool { return c == Lock || c.isForWork() }

// isForWork reports whether goroutines wait in this way for the results of others.
func (c Cause) isForWork() bool { return c == Channel || c == Select || c == Sync || c == Unknown }
