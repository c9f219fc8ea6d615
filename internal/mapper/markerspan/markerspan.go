// Package markerspan is the form in which markers travel over OTLP before they are
// mapped: each is a span with the attribute marker.phase. An [Encoder] writes the
// form, and a [Decoder] reads it. docs/mapping.md specifies it.
package markerspan

import (
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
)

// routingPrefix starts a trace id that only routes a marker without a trace.
const routingPrefix = "spanmark"

func routingID(route mapper.Digest) trace.TraceID {
	id := route.TraceID()
	copy(id[:], routingPrefix)
	return id
}

// OnlyRoutes reports whether a trace id stands in for one that the mapper is to choose.
func OnlyRoutes(id trace.TraceID) bool { return string(id[:len(routingPrefix)]) == routingPrefix }
