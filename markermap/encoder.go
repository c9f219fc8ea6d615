package markermap

import (
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/mapper/markerspan"
	"github.com/spanmark/spanmark/internal/mapper/pdatamap"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// An Encoder writes markers as marker spans, for a mapper elsewhere to map.
// Markers that may pair or nest get the same trace id, so that routing by trace
// id keeps them together.
//
// An Encoder is not safe for concurrent use.
type Encoder struct {
	encoder markerspan.Encoder
	spans   wire.Gatherer
}

// NewEncoder returns an empty Encoder.
func NewEncoder() *Encoder { return new(Encoder) }

// Add writes one marker. Its span id is the marker's ID or, without one,
// derives from the markers added so far.
func (e *Encoder) Add(m *marker.Marker) { e.encoder.Encode(m).AddTo(&e.spans) }

// Len returns the number of markers added since the last Take.
func (e *Encoder) Len() int { return e.spans.Len() }

// Take returns the markers added since the last Take.
func (e *Encoder) Take() ptrace.Traces { return pdatamap.Take(&e.spans) }
