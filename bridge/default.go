package bridge

import (
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

var defaultRecorder atomic.Pointer[Recorder]

// SetDefault sets the recorder for markers that have neither the option [To]
// nor a recorder's span in their context. With nil, those are not recorded.
func SetDefault(r *Recorder) { defaultRecorder.Store(r) }

// Default returns the default recorder, or nil. One that was made in a bubble of
// testing/synctest is the default only there.
func Default() *Recorder {
	if r := defaultRecorder.Load(); r != nil && r.isReachable() {
		return r
	}
	return nil
}

// isReachable reports whether this goroutine may use the recorder. The runtime ends a
// program that uses a bubble's channels from outside it.
func (r *Recorder) isReachable() bool { return r.bubble == 0 || r.bubble == proc.Bubble() }

// offerAsDefault makes a new recorder the default one, if its maker has none.
func (r *Recorder) offerAsDefault() {
	if current := defaultRecorder.Load(); current == nil || !current.isReachable() {
		defaultRecorder.CompareAndSwap(current, r)
	}
}
