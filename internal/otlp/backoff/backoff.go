// Package backoff spaces out the tries at a destination that fails.
package backoff

import (
	"math/rand/v2"
	"time"
)

// The bounds of a [Backoff]'s pause.
const (
	MinPause = 100 * time.Millisecond
	MaxPause = 5 * time.Second
)

// A Backoff says when the next try is due. The zero value is ready.
type Backoff struct {
	pause time.Duration
	until time.Time
}

// Left returns how long it is to the next try, or zero if that is due.
func (b *Backoff) Left() time.Duration { return max(time.Until(b.until), 0) }

// Note takes the outcome of a try. Up to half of a pause is left out at random,
// so that those who failed together do not come back together.
func (b *Backoff) Note(err error) {
	if err == nil {
		*b = Backoff{}
		return
	}
	b.pause = min(max(2*b.pause, MinPause), MaxPause)
	b.until = time.Now().Add(b.pause - rand.N(b.pause/2))
}
