//go:build !purego

package sdkspan

import (
	"hash/maphash"
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
)

var digestSeed = maphash.MakeSeed()

// digestOf hashes the memory of a list of attributes, and nothing that it points to. A text never
// changes, so an equal digest means equal keys and scalars, for as long as the texts are kept
// from the garbage collector. Zero stands for no digest. See BenchmarkEditorFindsNoEdit.
func digestOf(attrs []attribute.KeyValue) uint64 {
	size := len(attrs) * int(unsafe.Sizeof(attribute.KeyValue{}))
	return maphash.Bytes(digestSeed, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(attrs))), size))
}
