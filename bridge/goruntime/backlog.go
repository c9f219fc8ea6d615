package goruntime

import (
	"fmt"
	"slices"

	"go.opentelemetry.io/otel"

	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/snapshothook"
	"github.com/spanmark/spanmark/marker"
)

// One reading may find more markers than the buffer can take at once, without losing spans that
// are yet to be exported. Those markers wait in a backlog, and each pass of the export takes some.

// A readyMarker is what [snapshothook.Host.Write] takes.
type readyMarker struct {
	marker    *marker.Marker
	isSampled bool
	reason    keep.Reason
}

func (m readyMarker) writeTo(host snapshothook.Host) { host.Write(m.marker, m.isSampled, m.reason) }

// writeBacklog writes the oldest part of the backlog.
func (s *source) writeBacklog() {
	s.mu.Lock()
	defer s.mu.Unlock()
	written := 0
	for room := s.host.Room(); room > 0 && written < len(s.backlog); written++ {
		s.backlog[written].writeTo(s.host)
		room -= sizeOf(s.backlog[written].marker)
	}
	s.backlog = slices.Delete(s.backlog, 0, written)
}

// dropBacklog is called with s.mu held.
func (s *source) dropBacklog() {
	if len(s.backlog) > 0 {
		go otel.Handle(fmt.Errorf("spanmark: slow or kept traces lack %d waits and pauses, "+
			"which were yet to be written when goruntime stopped", len(s.backlog)))
	}
	s.backlog = nil
}
