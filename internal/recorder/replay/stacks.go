package replay

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/marker"
)

// A sighting is where a goroutine stood at a Unix time.
type sighting struct {
	*traceback.Stand
	at int64
}

func (r *Run) noteStacks(payload []byte) error {
	at, stand, err := record.DecodeStacks(payload)
	if err == nil {
		r.noteSighting(sighting{stand, at})
	}
	return err
}

// noteSighting keeps the latest of each goroutine.
func (r *Run) noteSighting(s sighting) {
	for _, id := range s.IDs {
		if s.at >= r.sightings[id].at {
			r.sightings[id] = s
		}
	}
}

// sightingOf reports whether the goroutine of an open record was seen since that began.
func (r *Run) sightingOf(payload []byte) (sighting, bool) {
	id, start := record.GoroutineOf(payload)
	s, wasSeen := r.sightings[id]
	return s, wasSeen && start <= s.at
}

func (r *Run) attributesOf(s sighting) []attribute.KeyValue {
	return append(s.Attributes(), attribute.Int64(marker.KeyStackAge, max(r.Last-s.at, 0)))
}

// appendStand appends to an open span where its goroutine stood, if that is known.
func (r *Run) appendStand(span record.Span) record.Span {
	s, wasSeen := r.sightingOf(span)
	if !wasSeen {
		return span
	}
	attrs := append(r.attributesOf(s), attribute.Int64(marker.KeyThreadID, span.Goroutine()))
	span = wire.AppendAttributes(span, wire.SpanAttribute, attrs, wire.NoLimits)
	for _, started := range s.Started {
		span = wire.AppendEvent(span, marker.EventGoroutine, s.at, started.Attributes(), noLimits)
	}
	return span
}

var noLimits = wire.ListLimits{Count: -1, Depth: -1}

// addStand is appendStand for an open interval. Its goroutine's stack replaces its own.
func (r *Run) addStand(payload []byte, out *marker.Marker) {
	s, wasSeen := r.sightingOf(payload)
	if !wasSeen {
		return
	}
	for _, kv := range r.attributesOf(s) {
		if kv.Key == marker.KeyStack {
			out.Stack = kv.Value.AsString()
		} else {
			out.Fields = append(out.Fields, kv)
		}
	}
}
