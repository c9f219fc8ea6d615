package program

import (
	"testing"
	"time"
)

// patience is long enough that only a fault reaches it, even on a busy machine.
const patience = 2 * time.Minute

// Eventually calls check until it returns nil. If it never does, the test ends
// with its last error.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(patience)
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}
