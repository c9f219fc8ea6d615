//go:build !amd64 || purego

package proc

// Prefetch does nothing in this build.
func Prefetch([]byte) {}
