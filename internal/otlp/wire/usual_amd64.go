//go:build !purego

package wire

import (
	"unsafe"

	"go.opentelemetry.io/otel/attribute"
)

// Attributes are most of what a span costs its program. The usual ones are written by one
// loop in assembly, which checks each text while it copies it: see BenchmarkUsualAttributes.

const (
	// maxUsualText keeps every length in a KeyValue within two bytes.
	maxUsualText = 16000

	// These are for the assembly.
	kindText = int(attribute.STRING)
	kindInt  = int(attribute.INT64)
)

// keyValue is how an [attribute.KeyValue] lies in memory, if isLayoutKnown.
type keyValue struct {
	key    string
	kind   int
	number int64
	text   string
	list   any
}

var isLayoutKnown = func() bool {
	if unsafe.Sizeof(attribute.KeyValue{}) != unsafe.Sizeof(keyValue{}) {
		return false
	}
	const key, value = "key", "value"
	probes := []attribute.KeyValue{attribute.String(key, value), attribute.Int(key, -7)}
	text, number := (*keyValue)(unsafe.Pointer(&probes[0])), (*keyValue)(unsafe.Pointer(&probes[1]))
	return isSame(text.key, string(probes[0].Key)) && isSame(text.text, probes[0].Value.AsString()) &&
		text.kind == kindText && text.number == 0 && text.list == nil &&
		number.kind == kindInt && number.number == -7 && len(number.text) == 0 && number.list == nil
}()

// AppendUsualAttributes writes span attributes behind b for as long as they are usual. It
// returns the length that b then has, and how many it took.
//
// A usual attribute has a short ASCII key that is new to the filter, and an integer or ASCII
// text of at most maxLength bytes. It also fits in the capacity of b, and within maxSize.
func AppendUsualAttributes(
	b []byte, attrs []attribute.KeyValue, keys *KeyFilter, maxLength, maxSize int,
) (size, taken int) {
	if !isLayoutKnown {
		return len(b), 0
	}
	return putUsual(b, attrs, keys, min(uint(maxLength), maxUsualText), min(cap(b), maxSize)-UsualOverhead)
}

// putUsual stores whole words, also past the end of a field, and reads no byte outside a
// text. It stops at an attribute whose key and text would take b past maxSize.
//
//go:noescape
func putUsual(b []byte, attrs []attribute.KeyValue, keys *KeyFilter, maxText uint, maxSize int) (size, taken int)

// The API copies a whole value for each call, and the CPU stalls on those copies. These two
// touch only the words that they need, of an attribute that is zero.

func setText(kv *attribute.KeyValue, key, text string) {
	if !isLayoutKnown {
		*kv = attribute.String(key, text)
		return
	}
	words := (*keyValue)(unsafe.Pointer(kv))
	words.key, words.kind, words.text = key, kindText, text
}

func setInt(kv *attribute.KeyValue, key string, number int64) {
	if !isLayoutKnown {
		*kv = attribute.Int64(key, number)
		return
	}
	words := (*keyValue)(unsafe.Pointer(kv))
	words.key, words.kind, words.number = key, kindInt, number
}
