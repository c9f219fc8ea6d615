//go:build !purego

package proc

// Prefetch has the CPU fetch memory that is about to be used, while the goroutine goes on.
//
//go:noescape
func Prefetch(memory []byte)
