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
	// endedBy and behind may be nil. behind is a turn that took more of a wait for a lock than the last.
	endedBy, behind *turn
	// isEarlier says that it began before its start, and isOngoing that it lasts past its end.
	isEarlier, isOngoing bool
	// isHeld says that an earlier tracker found it. ownWorkOf then has the spans for which [Span.isOwnWork] was true.
	isHeld    bool
	ownWorkOf []trace.SpanID
}

// A turn is what a goroutine did until it ended another's wait. For a lock, it starts when the
// goroutine was itself given one, and at zero if that was not seen.
type turn struct {
	period
	// span and stack are the goroutine's at the end. Either may be nil.
	span  *Span
	stack *Stack
	// longer is the latest of the turns before it, in a queue for a lock, that lasted longer.
	longer *turn
}

// queueBehind links a turn to the one that gave its goroutine the lock. An earlier turn that is
// no longer can never have more of a wait than this one, and is left out.
func (t *turn) queueBehind(previous *turn) {
	if previous == nil {
		return
	}
	t.start = previous.end
	for previous != nil && (previous.duration() <= t.duration() || previous.duration() < LongWait) {
		previous = previous.longer
	}
	t.longer = previous
}

// longestIn returns the turn of the queue that has the most of a wait.
func (t *turn) longestIn(w period) *turn {
	longest := t
	for earlier := t.longer; earlier != nil && earlier.end > w.start; earlier = earlier.longer {
		if earlier.overlap(w.start, w.end) > longest.overlap(w.start, w.end) {
			longest = earlier
		}
	}
	return longest
}
