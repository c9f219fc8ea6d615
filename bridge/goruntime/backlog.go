package goruntime

import (
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// One reading may find more markers than the buffer can take at once, without losing spans that
// are yet to be exported. Those markers wait in a backlog, and each pass of the export takes some.

// A readyMarker is what the host needs to write a marker.
type readyMarker struct {
	marker    *marker.Marker
	isSampled bool
	reason    keep.Reason
}

// writeBacklog writes the oldest part of the backlog, unless the export is behind.
func (s *source) writeBacklog() {
	for _, m := range s.takeFromBacklog() {
		s.host.Write(m.marker, m.isSampled, m.reason)
	}
}

func (s *source) takeFromBacklog() (taken []readyMarker) {
	if !s.mu.TryLock() { // The export need not wait for a snapshot's reading.
		return nil
	}
	defer s.mu.Unlock()
	if len(s.backlog) == 0 || s.host.IsBehind() {
		return nil
	}
	for room := s.host.Room(); room > 0 && len(taken) < len(s.backlog); {
		next := s.backlog[len(taken)]
		taken = append(taken, next)
		room -= sizeOf(next.marker)
	}
	s.backlog = slices.Delete(s.backlog, 0, len(taken))
	return taken
}

// dropBacklog is called with s.mu held.
func (s *source) dropBacklog() {
	if len(s.backlog) > 0 {
		go otel.Handle(fmt.Errorf("spanmark: slow or kept traces lack %d waits and pauses, "+
			"which were yet to be written when goruntime stopped", len(s.backlog)))
	}
	s.backlog = nil
}
