package clock

import (
	"runtime"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/proc"
)

// The system's clock can stand still between readings: for 42 ns on Apple
// silicon, 100 ns under Hyper-V, and up to 16 ms on Windows. Markers nest by
// their times, so one that follows an interval would seem to lie in it.

// A ratchet holds the latest time that it gave out.
type ratchet struct {
	latest atomic.Int64
	_      [120]byte
}

// past returns t or, if that is not later than all it returned before, the next nanosecond that is.
func (r *ratchet) past(t int64) int64 {
	for {
		latest := r.latest.Load()
		if t := max(t, latest+1); r.latest.CompareAndSwap(latest, t) {
			return t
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
