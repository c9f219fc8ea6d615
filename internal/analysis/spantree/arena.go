package spantree

import "strings"

// A stringArena makes many small strings with few allocations, by cutting them
// from large buffers. The zero value is ready.
type stringArena struct {
	// buffer is never written past its capacity. To grow would copy its content,
	// while the strings that were handed out kept the old copy alive.
	buffer     strings.Builder
	totalBytes int // Of all strings added so far.
}

// arenaBufferBytes is the size that an arena's buffers grow to. Only a string
// that is larger still gets a larger buffer.
const arenaBufferBytes = 1 << 20

// add returns a copy of data.
func (a *stringArena) add(data []byte) string {
	room := a.buffer.Cap() - a.buffer.Len()
	if room < len(data) {
		// Each new buffer doubles the arena at most, so that a small arena is cheap.
		size := min(a.totalBytes, arenaBufferBytes)
		a.buffer.Reset()
		a.buffer.Grow(max(size, len(data)))
	}
	start := a.buffer.Len()
	a.buffer.Write(data)
	a.totalBytes += len(data)
	return a.buffer.String()[start:]
}
