// Package queue has tests that end in every way, and some that never do.
package queue

import (
	"fmt"
	"os"
	"time"
)

// Work lasts long enough to become a span.
func Work() { time.Sleep(time.Millisecond) }

// Drain never returns.
func Drain() { take(make(chan int)) }

func take(jobs chan int) {
	fmt.Printf("process %d waits\n", os.Getpid())
	<-jobs
}
