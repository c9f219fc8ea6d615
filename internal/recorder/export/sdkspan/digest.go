//go:build !purego

package sdkspan

import (
	"bytes"
	"hash/maphash"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
)

var digestSeed = maphash.MakeSeed()

// digestOf hashes the memory of a list of attributes, and nothing that it points to. A text never
// changes, so an equal digest means equal keys and scalars, for as long as the texts are kept
// from the garbage collector. Zero stands for no digest. See BenchmarkEditorFindsNoEdit.
func digestOf(attrs []attribute.KeyValue) uint64 {
	return maphash.Bytes(digestSeed, memoryOf(attrs))
}

// areIdentical reports true only for equal lists, whose texts also lie in the same places.
func areIdentical(a, b []attribute.KeyValue) bool { return bytes.Equal(memoryOf(a), memoryOf(b)) }

func memoryOf(attrs []attribute.KeyValue) []byte {
	size := len(attrs) * int(unsafe.Sizeof(attribute.KeyValue{}))
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(attrs))), size)
}
