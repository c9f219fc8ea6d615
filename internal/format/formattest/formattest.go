// Package formattest helps to test readers.
package formattest

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/marker"
)

// Sink keeps all that a reader yields. The zero value is ready.
type Sink struct {
	Batches  []ptrace.Traces
	Markers  []marker.Marker
	Warnings []format.Warning
}

var _ format.Sink = (*Sink)(nil)

// Traces implements [format.Sink].
func (s *Sink) Traces(td ptrace.Traces) error {
	s.Batches = append(s.Batches, td)
	return nil
}

// Marker implements [format.Sink].
func (s *Sink) Marker(m *marker.Marker) error {
	kept := *m
	kept.Fields = slices.Clone(m.Fields)
	kept.Links = slices.Clone(m.Links)
	s.Markers = append(s.Markers, kept)
	return nil
}

// Warn implements [format.Sink].
func (s *Sink) Warn(w format.Warning) { s.Warnings = append(s.Warnings, w) }
