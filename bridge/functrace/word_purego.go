//go:build !amd64 || race || purego

package functrace

import "sync/atomic"

// A word has one writer at a time, and any number of readers.
type word = atomic.Int64
