// Package formattest helps to test readers.
package formattest

import (
	"errors"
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

// ErrFull is the error of a [FullSink].
var ErrFull = errors.New("the sink is full")

// A FullSink refuses every marker, and counts those that it is offered.
type FullSink struct {
	Sink
	Offered int
}

// Marker implements [format.Sink].
func (s *FullSink) Marker(*marker.Marker) error {
	s.Offered++
	return ErrFull
}
