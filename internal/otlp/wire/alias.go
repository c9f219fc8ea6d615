//go:build !purego

package wire

import "unsafe"

// aliasOf returns bytes that never change as a string, without a copy.
func aliasOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
