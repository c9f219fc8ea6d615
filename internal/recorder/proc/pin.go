//go:build !purego

package proc

import (
	"sync/atomic"
	_ "unsafe" // for linkname
)

// The runtime promises to keep these two: see go.dev/issue/67401.

//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

// handovers show the race detector the order that pinning gives.
var handovers [Shards]atomic.Uint32

// Pin keeps the goroutine on its P, and returns the P's index.
func Pin() int {
	p := procPin()
	if Race {
		handovers[p].Load()
	}
	return p
}

// Unpin ends the pin that returned p.
func Unpin(p int) {
	if Race {
		handovers[p].Add(1)
	}
	procUnpin()
}
