package xray

import (
	"math"
	"math/bits"
	"time"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/wallclock"
)

// A clock turns ticks into Unix nanoseconds.
type clock struct {
	frequency uint64
	// origin is the time at the log's first tick.
	origin int64
	first  uint64
	// wall says that ticks are Unix nanoseconds already. The runtime falls back
	// on that where it cannot use the CPU's counter, and then knows no CPU either.
	wall      bool
	estimated bool
}

// A counter at 1 GHz that starts at boot takes 31 years to get here.
const leastWallTicks = 1e18

func newClock(l *log, opt format.Options) clock {
	c := clock{frequency: l.frequency, first: l.first}
	c.wall = l.frequency == uint64(time.Second) && l.first >= leastWallTicks
	if c.wall {
		c.origin = c.nanos(l.first)
	} else {
		c.origin, c.estimated = wallclock.Start("the XRay log", c.nanos(l.last-l.first), opt, l.sink)
	}
	return c
}

func (c *clock) time(ticks uint64) int64 {
	return c.origin + min(c.nanos(ticks-c.first), math.MaxInt64-max(c.origin, 0))
}

// nanos converts exactly, rounding down, and saturates.
func (c *clock) nanos(ticks uint64) int64 {
	if c.frequency != uint64(time.Second) {
		hi, lo := bits.Mul64(ticks, uint64(time.Second))
		if hi >= c.frequency {
			return math.MaxInt64
		}
		ticks, _ = bits.Div64(hi, lo, c.frequency)
	}
	return int64(min(ticks, math.MaxInt64))
}
