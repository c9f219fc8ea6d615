package traceback_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/internal/testkit/cpubench"
)

//go:noinline
func waitBelow(frames int, wait func()) {
	if frames == 0 {
		wait()
		return
	}
	waitBelow(frames-1, wait)
}

// BenchmarkGoalRecorderStacks measures a dump of 10,000 waiting goroutines with 15 frames each.
func BenchmarkGoalRecorderStacks(*testing.B) {
	stop := make(chan struct{})
	defer close(stop)
	var waiting sync.WaitGroup
	waiting.Add(10_000)
	for range 10_000 {
		go waitBelow(13, func() {
			waiting.Done()
			<-stop
		})
	}
	waiting.Wait()

	text := make([]byte, 32<<20)
	r := cpubench.Interleave(9,
		cpubench.Case{Name: "pause", Run: func() float64 {
			began := time.Now()
			runtime.Stack(text, true)
			return float64(time.Since(began))
		}},
		cpubench.Case{Name: "all", Run: func() float64 {
			return float64(cpubench.Process(func() {
				dump, wanted := traceback.Take(), map[int64]bool{}
				for _, g := range dump.Goroutines {
					wanted[g.ID] = true
				}
				dump.Stands(wanted)
			}))
		}},
	)
	pause, all := r.Cost("pause")/1e6, r.Cost("all")/1e6
	cpubench.Figure("The stacks of 10,000 goroutines",
		fmt.Sprintf("the program stops for %.0f ms; %.0f ms of CPU time in all", pause, all))
}
