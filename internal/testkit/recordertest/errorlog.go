package recordertest

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// An ErrorLog is an error handler that keeps what it is given.
type ErrorLog struct {
	mu   sync.Mutex
	text strings.Builder
}

// Handle implements otel.ErrorHandler.
func (l *ErrorLog) Handle(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(&l.text, err)
}

// Take returns the errors since the last call, a line each.
func (l *ErrorLog) Take() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.text.Reset()
	return l.text.String()
}

// Await is [ErrorLog.Take], but waits up to a minute for an error.
func (l *ErrorLog) Await() (errors string) {
	for deadline := time.Now().Add(time.Minute); errors == "" && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
		errors = l.Take()
	}
	return errors
}
