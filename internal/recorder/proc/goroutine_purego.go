//go:build purego || !(amd64 || arm64)

package proc

// Goroutine returns the id of the calling goroutine.
func Goroutine() int64 { return parseGoroutine() }
