//go:build !purego

package proc

import "unsafe"

// Prefetch has the CPU fetch a list that is about to be used, while the goroutine goes on.
func Prefetch[T any](list []T) {
	prefetch(unsafe.Pointer(unsafe.SliceData(list)), uintptr(len(list))*unsafe.Sizeof(list[0]))
}

// PrefetchOne is [Prefetch] for one value.
func PrefetchOne[T any](value *T) { prefetch(unsafe.Pointer(value), unsafe.Sizeof(*value)) }

//go:noescape
func prefetch(start unsafe.Pointer, size uintptr)
