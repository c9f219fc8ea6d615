package keep

import (
	"math"
	"sync"
	"time"

	"github.com/spanmark/spanmark/internal/recent"
)

// Percentiles tells whether a request is slow for its kind. Its methods may be called concurrently.
type Percentiles struct {
	// tail is the share of a kind's requests that are slower than the percentile.
	tail float32
	// window is the weight at which a histogram is halved, so that it follows a change.
	window float32

	mu     sync.Mutex
	byKind recent.Map[string, *histogram]
}

// rememberedKinds is how many kinds have a histogram at least.
const rememberedKinds = 1000

// A histogram counts durations in buckets that are about 4% wide, from a microsecond to over an hour.
type histogram struct {
	buckets [32 * bucketsPerDoubling]float32
	total   float32
}

const bucketsPerDoubling = 16

// NewPercentiles returns nil for a policy that has no percentile.
func NewPercentiles(policy Policy) *Percentiles {
	if policy.Percentile == 0 {
		return nil
	}
	tail := float32(1 - policy.Percentile/100)
	// A window has 40 requests in its tail. Past 2^24, a float32 no longer counts.
	p := &Percentiles{tail: tail, window: min(max(40/tail, 2000), 1<<23)}
	p.byKind.Limit = rememberedKinds
	return p
}

// Add counts a request, and reports whether it is slower than the percentile of the recent
// ones of its kind. For the 99th, none is before there are a hundred.
func (p *Percentiles) Add(kind string, duration time.Duration) (isSlow bool) {
	doublings := math.Log2(float64(max(duration, time.Microsecond)) / float64(time.Microsecond))

	p.mu.Lock()
	defer p.mu.Unlock()
	h, isKnown := p.byKind.Get(kind)
	if !isKnown {
		h = new(histogram)
	}
	p.byKind.Put(kind, h)
	if h.total >= p.window {
		h.halve()
	}
	bucket := min(int(doublings*bucketsPerDoubling), len(h.buckets)-1)
	h.buckets[bucket]++
	h.total++

	room := p.tail * h.total
	for _, count := range h.buckets[bucket:] {
		if room -= count; room < 0 {
			return false
		}
	}
	return true
}

func (h *histogram) halve() {
	h.total /= 2
	for i := range h.buckets {
		h.buckets[i] /= 2
	}
}
