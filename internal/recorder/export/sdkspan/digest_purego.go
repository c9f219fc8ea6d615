//go:build purego

package sdkspan

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

// digestOf returns no digest in this build, so each attribute is encoded again and compared.
func digestOf([]attribute.KeyValue) uint64 { return 0 }

func areIdentical(a, b []attribute.KeyValue) bool { return slices.Equal(a, b) }
