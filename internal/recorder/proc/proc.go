// Package proc reaches two things that the Go runtime keeps to itself: the
// processor (P) that a goroutine runs on, and the goroutine's id. Under the
// purego build tag, portable and slower code stands in for both.
//
// Between [Pin] and [Unpin] a goroutine has sole use of the index that Pin
// returned. It must not block, panic or call code that it does not know.
package proc

// Shards bounds the indexes that [Pin] returns.
const Shards = 1 << 12
