package proc

import (
	"runtime"
	"sync"
)

var tracebacks = sync.Pool{New: func() any { return new([32]byte) }}

// parseGoroutine reads the goroutine's id from the first line of its traceback.
func parseGoroutine() int64 {
	buf := tracebacks.Get().(*[32]byte)
	defer tracebacks.Put(buf)
	var id int64
	for _, c := range buf[len("goroutine "):runtime.Stack(buf[:], false)] {
		if c < '0' || c > '9' {
			break
		}
		id = id*10 + int64(c-'0')
	}
	return id
}
