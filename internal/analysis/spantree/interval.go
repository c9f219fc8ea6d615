package spantree

import (
	"math"
	"time"
)

// An Interval is a stretch of time in Unix nanoseconds. End is never before Start.
type Interval struct{ Start, End int64 }

// allTime holds every interval.
var allTime = Interval{0, math.MaxInt64}

// Duration returns the interval's length.
func (i Interval) Duration() time.Duration { return time.Duration(i.End - i.Start) }

func (i Interval) isEmpty() bool { return i.Start == i.End }

// Clip returns the part of the interval that lies in window. The part may be empty.
func (i Interval) Clip(window Interval) Interval {
	start := max(i.Start, window.Start)
	end := min(i.End, window.End)
	return Interval{start, max(start, end)}
}

// Add returns the sum of two durations that are not negative, or the longest
// duration if the sum would overflow. A few spans with wrong times can cause that.
func Add(a, b time.Duration) time.Duration { return a + min(b, math.MaxInt64-a) }

// Interval returns when the span ran, by the corrected clock. It is not clipped
// to the parent.
func (s Span) Interval() Interval { return s.node().Interval }

// Duration returns the length of [Span.Interval].
func (s Span) Duration() time.Duration { return s.node().Duration() }

// slightOverhang returns how far a span may stick out of its parent and still count
// as inside: a server ends its span just after it has answered, and some tracers round
// times to milliseconds. It is a millisecond, but from 1% to 10% of the span.
func slightOverhang(span Interval) int64 {
	length := span.Duration()
	return int64(min(max(time.Millisecond, length/100), length/10))
}

func (n *node) outlives(parent *node) bool {
	return n.role == ordinaryRole && n.End > parent.End && n.End-parent.End > slightOverhang(n.Interval)
}

// Outlives reports whether the span ends more than slightly after its parent. A wait never does.
func (s Span) Outlives() bool {
	parent, hasParent := s.Parent()
	return hasParent && s.node().outlives(parent.node())
}

// year2000 is in Unix nanoseconds. If a span starts at 0 and ends after year2000,
// its start is missing. If it ends earlier, its clock counts from 0.
const year2000 = 946_684_800e9

// repairedInterval returns the span's times, with the repairs that the package's
// doc comment lists. A span that has no times at all is put at traceStart.
func (s *storedSpan) repairedInterval(traceStart int64) Interval {
	start := int64(min(s.start, math.MaxInt64))
	end := int64(min(s.end, math.MaxInt64))
	switch {
	case start == 0 && end == 0:
		start = traceStart
	case start == 0 && end > year2000:
		start = end
	}
	return Interval{start, max(start, end)}
}
