package ring

import (
	"sync/atomic"
	"time"
)

// After a crash, open records end at the last time in the file's status. So the status is
// published often while a record is open, and seldom otherwise, since each wake-up costs.
const (
	busyBeat    = 100 * time.Millisecond
	restingBeat = time.Second
)

type heart struct {
	// isResting says that the next record to be shown must signal wake.
	isResting atomic.Bool
	wake      chan struct{}
}

// rouse follows the showing of a record, whose slot is still locked.
func (h *heart) rouse() {
	if h.isResting.Load() && h.isResting.CompareAndSwap(true, false) {
		select {
		case h.wake <- struct{}{}:
		default:
		}
	}
}

// Beat keeps the status of a mapped file up to date until stop is closed.
func (b *Buffer) Beat(stop <-chan struct{}) {
	resting := time.NewTicker(restingBeat)
	defer resting.Stop()
	busy := time.NewTimer(busyBeat)
	defer busy.Stop()
	for {
		select {
		case <-resting.C:
		case <-b.heart.wake:
			busy.Reset(busyBeat)
		case <-busy.C:
			// The flag comes first, so that a record which the search misses sees it.
			b.heart.isResting.Store(true)
			if b.hasPassingRecord() {
				b.heart.isResting.Store(false)
				busy.Reset(busyBeat)
			}
		case <-stop:
			return
		}
		b.Publish()
	}
}

// hasPassingRecord reports whether a record is open that is not [Slot.Lasting].
func (b *Buffer) hasPassingRecord() bool {
	for s := range b.visibleSlots {
		if !s.Lasting {
			return true
		}
	}
	return false
}
