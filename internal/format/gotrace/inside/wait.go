package inside

import (
	"math"

	"go.opentelemetry.io/otel/trace"
)

// never is the end of what has not ended.
const never = math.MaxInt64

// A wait is a time in which a goroutine did not run, for one cause.
type wait struct {
	period
	goroutine int64
	cause     Cause
	stack     *Stack
	// endedBy and behind may be nil. behind is a hold that took more of a wait for a lock than the last.
	endedBy, behind *hold
	// isEarlier says that it began before its start, and isOngoing that it lasts past its end.
	isEarlier, isOngoing bool
	// isHeld says that an earlier tracker found it. ownWorkOf then has the spans for which [Span.isOwnWork] was true.
	isHeld    bool
	ownWorkOf []trace.SpanID
}

// A hold is what a goroutine did until it ended another's wait. For a lock, it starts when the
// goroutine was itself given one, and at zero if that was not seen.
type hold struct {
	period
	// span and stack are the goroutine's at the end. Either may be nil.
	span  *Span
	stack *Stack
	// longer is the latest of the holds before it, in a queue for a lock, that lasted longer.
	longer *hold
}

// queueBehind links a hold to the one that gave its goroutine the lock. An earlier hold that is
// no longer can never have more of a wait than this one, and is left out.
func (h *hold) queueBehind(previous *hold) {
	if previous == nil {
		return
	}
	h.start = previous.end
	for previous != nil && (previous.duration() <= h.duration() || previous.duration() < LongWait) {
		previous = previous.longer
	}
	h.longer = previous
}

// longestIn returns the hold of the queue that has the most of a wait.
func (h *hold) longestIn(w period) *hold {
	longest := h
	for earlier := h.longer; earlier != nil && earlier.end > w.start; earlier = earlier.longer {
		if earlier.overlap(w.start, w.end) > longest.overlap(w.start, w.end) {
			longest = earlier
		}
	}
	return longest
}
