package keep

import (
	"cmp"
	"errors"
	"math"
	"time"

	"golang.org/x/time/rate"
)

// A Policy says which traces are kept, and how many.
type Policy struct {
	// Slow and Percentile are off if they are zero.
	Slow       time.Duration
	Percentile float64
	// PerSecond bounds the traces that each reason keeps, and NoticedPerSecond those that
	// notices do. Zero or less stands for the default.
	PerSecond, NoticedPerSecond float64
}

// The defaults of a [Policy].
const (
	DefaultPerSecond        = 1
	DefaultNoticedPerSecond = 100
)

// Validate returns an error for a percentile that is out of range.
func (p *Policy) Validate() error {
	if p.Percentile == 0 || p.Percentile >= 50 && p.Percentile < 100 {
		return nil
	}
	return errors.New("the percentile must be from 50 to under 100, such as 99")
}

// IsSlow reports whether a span of that duration keeps its trace.
func (p *Policy) IsSlow(duration time.Duration) bool { return p.Slow > 0 && duration >= p.Slow }

// newLimiter allows bursts of ten seconds' worth.
func newLimiter(perSecond, fallback float64) *rate.Limiter {
	if math.IsNaN(perSecond) {
		perSecond = 0
	}
	perSecond = min(cmp.Or(max(perSecond, 0), fallback), 1e8)
	return rate.NewLimiter(rate.Limit(perSecond), int(max(10*perSecond, 1)))
}
