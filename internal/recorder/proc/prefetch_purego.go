//go:build !amd64 || purego

package proc

// Prefetch does nothing in this build.
func Prefetch[T any]([]T) {}

// PrefetchOne does nothing in this build.
func PrefetchOne[T any](*T) {}
