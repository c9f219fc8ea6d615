package proc

import (
	"bytes"
	"fmt"
	"runtime"
	"sync/atomic"
	"time"
)

// outsiders has goroutines that are known to be in no bubble, each at the index of its id.
// Ids are handed to a P in runs, so cores rarely share a cache line of it.
var outsiders [1024]atomic.Int64

// InBubble reports whether the goroutine is in a bubble of testing/synctest, where time is
// made up. That never changes for a goroutine, so the system's clock is asked once.
func InBubble() bool {
	id := Goroutine()
	return !IsKnownOutsider(id) && askClock(id)
}

// IsKnownOutsider reports true only for a goroutine that is in no bubble. Unlike [InBubble], it is inlined.
func IsKnownOutsider(goroutine int64) bool {
	return outsiders[uint64(goroutine)%uint64(len(outsiders))].Load() == goroutine
}

func askClock(id int64) (inBubble bool) {
	// Only in a bubble does the time have no monotonic reading, which Round strips.
	if now := time.Now(); now == now.Round(0) { //nolint:staticcheck // Equal would ignore that reading.
		return true
	}
	outsiders[uint64(id)%uint64(len(outsiders))].Store(id)
	return false
}

// Bubble returns a number for the goroutine's bubble, or zero if it is in none.
func Bubble() (number uint64) {
	if !InBubble() {
		return 0
	}
	// A traceback starts as in "goroutine 7 [running, synctest bubble 3]:".
	var traceback [128]byte
	_, rest, _ := bytes.Cut(traceback[:runtime.Stack(traceback[:], false)], []byte("synctest bubble "))
	_, _ = fmt.Sscanf(string(rest), "%d", &number) // Without a number, all bubbles count as one.
	return max(number, 1)
}
