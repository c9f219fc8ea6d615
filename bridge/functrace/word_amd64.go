//go:build !race && !purego

package functrace

import "sync/atomic"

// A word has one writer at a time, and any number of readers. This processor
// shows plain stores whole and in order, whereas an atomic store also waits for
// all those before it.
type word struct{ value int64 }

func (w *word) Load() int64   { return atomic.LoadInt64(&w.value) }
func (w *word) Store(v int64) { w.value = v }

func (w *word) CompareAndSwap(from, to int64) bool {
	return atomic.CompareAndSwapInt64(&w.value, from, to)
}
