//go:build purego

package proc

import (
	"runtime"
	"sync/atomic"
)

var taken [Shards]struct {
	atomic.Bool
	_ [60]byte
}

// Pin takes the lowest index that no other goroutine has.
func Pin() int {
	for p := 0; ; p++ {
		if !taken[p].Load() && taken[p].CompareAndSwap(false, true) {
			return p
		}
		// Goroutines that were preempted while pinned must not make the
		// indexes in use, and what is kept for each, grow with their number.
		if p > 0 && p+1 >= min(2*runtime.GOMAXPROCS(0), Shards) {
			runtime.Gosched()
			p = -1
		}
	}
}

// Unpin ends the pin that returned p.
func Unpin(p int) { taken[p].Store(false) }
