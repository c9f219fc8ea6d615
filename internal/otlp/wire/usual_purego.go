//go:build purego || !amd64

package wire

import "go.opentelemetry.io/otel/attribute"

// AppendUsualAttributes takes no attribute in this build, so the caller appends each by itself.
func AppendUsualAttributes(b []byte, _ []attribute.KeyValue, _ *KeyFilter, _, _ int) (size, taken int) {
	return len(b), 0
}

func setText(kv *attribute.KeyValue, key, text string) { *kv = attribute.String(key, text) }

func setInt(kv *attribute.KeyValue, key string, number int64) { *kv = attribute.Int64(key, number) }
