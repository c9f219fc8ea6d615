package clock

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// The system's clock can stand still between readings: for 42 ns on Apple
// silicon, 100 ns under Hyper-V, and up to 16 ms on Windows. Markers nest by
// their times, so one that follows an interval would seem to lie in it.

// A ratchet holds the latest time that it gave out.
type ratchet struct {
	latest atomic.Int64
	_      [120]byte
}

// A time that is further back than longestTick is no coarse tick, and is taken as it is.
const longestTick = int64(20 * time.Millisecond)

// past returns t or, if that is not later than what it returned last, the next nanosecond.
func (r *ratchet) past(t int64) int64 {
	for {
		latest := r.latest.Load()
		next := t
		if t <= latest && latest-t < longestTick {
			next = latest + 1
		}
		if r.latest.CompareAndSwap(latest, next) {
			return next
		}
	}
}

var ratchets [64]ratchet

// ownRatchet returns that of the goroutine's P, so that cores do not contend.
// Only on Windows is a tick long enough to move to another P within it.
func ownRatchet() *ratchet {
	if runtime.GOOS == "windows" {
		return &ratchets[0]
	}
	p := proc.Pin()
	proc.Unpin(p)
	return &ratchets[p%len(ratchets)]
}
