package window

import "time"

// An epoch is the Unix time of the tick zero: as a generation's clocks give it, and as it is taken to be.
type epoch struct{ given, taken int64 }

// leastStep is the least difference between two epochs that is more than the time it takes to read the clocks.
const leastStep = int64(10 * time.Microsecond)

// next returns the epoch of the following generation, on a system where only a step of the wall clock changes it.
//
// The runtime reads the wall clock and then the ticks. If its thread is interrupted in between, all events of
// the generation seem early by as much. So a drop is believed only in the second generation that has one.
func (e epoch) next(given int64) epoch {
	drop := e.taken - given
	isSame := max(drop, -drop) < leastStep
	isFirstDrop := drop > 0 && drop < int64(time.Second) && e.taken-e.given < leastStep
	if isSame || isFirstDrop {
		return epoch{given, e.taken}
	}
	return epoch{given, given}
}
