package functrace

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/spanmark/spanmark/internal/recorder/proc"
)

// A goroutine that ends without leaving its outermost call takes its tracer out
// of circulation, so that new ones are made. untilSweep counts those down.
var (
	untilSweep atomic.Int64
	sweeping   sync.Mutex
)

const leastBetweenSweeps = 256

func newTracer() *tracer {
	if untilSweep.Add(-1) == -leastBetweenSweeps {
		go func() { untilSweep.Store(int64(sweepIfLeaking())) }()
	}
	return new(tracer)
}

// sweepIfLeaking sweeps only if most tracers must be those of ended goroutines.
// It returns how many are left.
func sweepIfLeaking() int {
	if n := len(inUse()); n <= 2*runtime.NumGoroutine() {
		return n
	}
	return sweep()
}

// sweep drops the tracers of goroutines that have ended, and counts their open
// calls. It returns how many are left.
func sweep() int {
	sweeping.Lock()
	defer sweeping.Unlock()
	suspects := inUse()
	left := len(suspects)
	if delete(suspects, proc.Goroutine()); len(suspects) == 0 {
		return left
	}
	for line := range bytes.Lines(allStacks()) {
		if rest, ok := bytes.CutPrefix(line, []byte("goroutine ")); ok {
			digits, _, _ := bytes.Cut(rest, []byte(" "))
			living, _ := strconv.ParseInt(string(digits), 10, 64)
			delete(suspects, living)
		}
	}
	for goroutine, t := range suspects {
		if t.goroutine.Load() == goroutine && t.isLinked() {
			t.unlink()
			t.visitOpen(0, count)
			left--
		}
	}
	return left
}

func allStacks() []byte {
	for size := 2048 * (runtime.NumGoroutine() + 8); ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return buf[:n]
		}
	}
}
