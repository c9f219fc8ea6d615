//go:build !purego

package wire

import "unsafe"

// aliasOf returns bytes that never change as a string, without a copy.
func aliasOf(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// isSame reports true only for equal texts. It compares where they lie, and so reads no byte of them.
func isSame(a, b string) bool {
	return len(a) == len(b) && unsafe.StringData(a) == unsafe.StringData(b)
}
