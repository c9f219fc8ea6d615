// Package clock tells the time for less than package time does.
//
// Time is cut into segments of at most 50 ms. Within one, the monotonic time is
// a linear function of a counter: the CPU's where the kernel trusts it, else
// the monotonic clock itself. Whoever first reads past a segment's end measures
// the system's clocks and starts the next, so no goroutine runs for this, and
// an error lasts for one segment only.
package clock

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

const (
	// longestSegment bounds the drift: NTP slews by at most 500 ppm, which is
	// 25 µs in this time.
	longestSegment = int64(50 * time.Millisecond)
	// shortestBaseline is the least time over which the counter's rate is measured.
	shortestBaseline = int64(time.Millisecond)
	// leastStep is the change between wall and monotonic clock that counts as
	// a step. Following less would only reorder neighbouring markers.
	leastStep = int64(10 * time.Microsecond)
	// widestSample is how long a reading of all clocks may take and still be trusted.
	widestSample = int64(10 * time.Microsecond)
	// longestLead is how far a segment can have run ahead of the system's clock.
	// One that seems further ahead was cut short by a jump of the counter.
	longestLead = int64(40 * time.Microsecond)
)

// A Reading is a moment on both clocks.
type Reading struct {
	// Monotonic is in nanoseconds since some moment in this process.
	Monotonic int64
	// Epoch is the Unix time at which Monotonic was zero. It changes only when
	// the wall clock steps.
	Epoch int64
}

// Unix returns the wall time in nanoseconds.
func (r Reading) Unix() int64 { return r.Monotonic + r.Epoch }

var (
	origin = time.Now()
	system = clock{sample: sampleSystem}
)

// Now reads the clock. Each of a goroutine's readings is later than its last.
//
// In a bubble of testing/synctest it is the bubble's time, as it is.
func Now() Reading { return NowOn(proc.Goroutine()) }

// NowOn is [Now] for a caller that has the id of its goroutine.
func NowOn(goroutine int64) Reading {
	if !proc.IsKnownOutsider(goroutine) && proc.InBubble() {
		epoch := origin.UnixNano()
		return Reading{Monotonic: time.Now().UnixNano() - epoch, Epoch: epoch}
	}
	if !trusted {
		r := system.read(counter())
		r.Monotonic = ownRatchet().past(r.Monotonic)
		return r
	}
	// The next lines are system.read, written out to save its call.
	tick, version := rdtsc(), system.version.Load()
	if r, ok := system.at(tick); ok && system.version.Load() == version&^1 {
		return r
	}
	return system.advance()
}

func (c *clock) read(tick uint64) Reading {
	version := c.version.Load()
	if r, ok := c.at(tick); ok && c.version.Load() == version&^1 {
		return r
	}
	return c.advance()
}

func counter() uint64 {
	if trusted {
		return rdtsc()
	}
	return uint64(time.Since(origin))
}

// A sample is the counter and the system's clocks at one moment.
type sample struct {
	ticks uint64
	Reading
	// blurred says that the goroutine was interrupted between the readings.
	blurred bool
}

func sampleSystem() sample {
	var s sample
	for range 3 {
		before := time.Since(origin)
		now := time.Now()
		s.ticks = counter()
		after := time.Since(origin)
		s.Monotonic = int64(after)
		s.Epoch = now.UnixNano() - int64(now.Sub(origin))
		if s.blurred = int64(after-before) > widestSample; !s.blurred {
			break
		}
	}
	return s
}

type clock struct {
	// The current segment. version is odd while it changes.
	version    atomic.Uint64
	firstTick  atomic.Uint64
	ticks      atomic.Uint64
	scale      atomic.Uint64 // nanoseconds a tick, times 2^32
	firstNanos atomic.Int64
	epoch      atomic.Int64

	sample func() sample

	mu       sync.Mutex
	baseline sample  // where the next measurement of the rate starts
	rate     float64 // nanoseconds a tick, as last measured
	latest   int64   // no reading has been, or in this segment will be, later
}

// at returns the time at a tick, if that is in the current segment.
func (c *clock) at(tick uint64) (Reading, bool) {
	tick -= c.firstTick.Load()
	return Reading{c.firstNanos.Load() + int64(tick*c.scale.Load()>>32), c.epoch.Load()}, tick < c.ticks.Load()
}

// advance starts a new segment if it can, and returns the time either way.
func (c *clock) advance() Reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.sample()
	if r, ok := c.at(s.ticks); ok {
		return r
	}
	now := Reading{max(s.Monotonic, min(c.latest, s.Monotonic+longestLead)), c.epoch.Load()}
	if step := s.Epoch - now.Epoch; now.Epoch == 0 || !s.blurred && max(step, -step) > leastStep {
		now.Epoch = s.Epoch
	}
	length := c.measureRate(s)
	// A segment that starts ahead of the system's clock runs slow by as much.
	nanos := max(length-(now.Monotonic-s.Monotonic), length/2)
	var ticks, scale uint64
	if length > 0 {
		ticks = uint64(float64(length)/c.rate) + 1
		scale = uint64(nanos) << 32 / ticks
	}
	c.latest = now.Monotonic + nanos

	c.version.Add(1)
	c.firstTick.Store(s.ticks)
	c.ticks.Store(ticks)
	c.scale.Store(scale)
	c.firstNanos.Store(now.Monotonic)
	c.epoch.Store(now.Epoch)
	c.version.Add(1)
	return now
}

// measureRate updates the rate, and returns for how long it can be trusted.
func (c *clock) measureRate(s sample) int64 {
	elapsed := s.Monotonic - c.baseline.Monotonic
	switch {
	case s.blurred:
		return 0
	case c.baseline.Epoch == 0 || s.ticks <= c.baseline.ticks:
		c.baseline = s
		return 0
	case elapsed < shortestBaseline:
		return 0
	}
	rate := float64(elapsed) / float64(s.ticks-c.baseline.ticks)
	// The first rate has nothing to agree with. Nor does one that was measured
	// across a suspend or a move to another machine.
	agrees := rate > c.rate*0.999 && rate < c.rate*1.001
	c.rate, c.baseline = rate, s
	if !agrees {
		return 0
	}
	return min(2*elapsed, longestSegment)
}
