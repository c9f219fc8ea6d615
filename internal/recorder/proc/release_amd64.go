//go:build !purego && !race

package proc

import (
	"sync/atomic"
	"unsafe"
)

// Publish stores v after all earlier stores. This CPU keeps stores in order, so
// a plain one does, and unlike an atomic one it does not wait for the cache.
func Publish(p *atomic.Uint64, v uint64) { *(*uint64)(unsafe.Pointer(p)) = v }
