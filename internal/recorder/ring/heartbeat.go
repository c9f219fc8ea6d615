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

// Beat keeps a mapped file up to date until stop is closed: its status, which of the open
// records it shows, and which chunks those take.
func (b *Buffer) Beat(stop <-chan struct{}) {
	resting := time.NewTicker(restingBeat)
	defer resting.Stop()
	busy := time.NewTimer(busyBeat)
	defer busy.Stop()
	for {
		select {
		case <-resting.C:
			b.showHidden()
			b.repayLoans()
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

// hasPassingRecord reports whether a record may be visible that is not [Slot.Lasting].
func (b *Buffer) hasPassingRecord() bool {
	b.open.mu.Lock()
	defer b.open.mu.Unlock()
	for s := range b.open.holders.all {
		if s.Lasting {
			continue
		}
		if !s.TryLock() {
			return true
		}
		isVisible := s.visibleLen > 0
		s.Unlock()
		if isVisible {
			return true
		}
	}
	return false
}
