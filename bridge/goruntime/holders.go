package goruntime

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// This file keeps the traces that held a lock for which a wanted trace waited.

// These bound what is remembered from snapshots: the traces that waited, and the holders of each.
const (
	rememberedWaiters = 16 << 10
	rememberedHolders = 16
)

// A heldUp is a trace that held a lock, and one that waited for it.
type heldUp struct{ holder, waiter trace.TraceID }

func (r *reading) noteHolders(placements []placement) {
	for _, at := range placements {
		r.noteHolder(at.marker, at.span)
	}
}

// maxOuterSpans bounds the open spans around a wait's own whose traces are taken to have waited too.
const maxOuterSpans = 64

// noteHolder notes the holder of a wait's lock for each trace that may get the wait.
func (r *reading) noteHolder(wait *marker.Marker, under *span) {
	holder, isKnown := holderOf(wait, under)
	if !isKnown {
		return
	}
	r.noteHeldUp(heldUp{holder, wait.Trace})
	if wait.Thread.ID != under.Goroutine {
		return
	}
	for depth, outer := 0, under.Outer(); outer != nil && depth < maxOuterSpans; depth, outer = depth+1, outer.Outer() {
		if outer.Trace != wait.Trace && outer.Trace != holder {
			r.noteHeldUp(heldUp{holder, outer.Trace})
		}
	}
}

// noteHeldUp keeps the holder for a wanted trace. Another trace may be kept later, or never, and no later
// reading repeats its waits. So its holder is remembered instead.
func (r *reading) noteHeldUp(pair heldUp) {
	if _, isWanted := r.traces[pair.waiter]; isWanted {
		r.toKeep = append(r.toKeep, pair)
		return
	}
	holders, _ := r.holders.Get(pair.waiter)
	if len(holders) < rememberedHolders && !slices.Contains(holders, pair.holder) {
		r.holders.Put(pair.waiter, append(holders, pair.holder))
	}
}

// keepRememberedHolders keeps the holders that snapshots have found for the wanted traces.
func (r *reading) keepRememberedHolders() {
	for waiter := range r.traces {
		holders, _ := r.holders.Get(waiter)
		for _, holder := range holders {
			r.toKeep = append(r.toKeep, heldUp{holder, waiter})
		}
	}
}

// holderOf returns the unsampled trace that had a lock for most of a wait, if that is another than the wait's.
func holderOf(m *marker.Marker, under *span) (holder trace.TraceID, isKnown bool) {
	if !slices.Contains(m.Fields, attribute.String(marker.KeyWait, "lock")) {
		return holder, false
	}
	role := attribute.String(marker.KeyWaitLink, marker.LinkEndedBy)
	if slices.ContainsFunc(m.Fields, func(kv attribute.KeyValue) bool { return kv.Key == marker.KeyBehindStack }) {
		role = attribute.String(marker.KeyWaitLink, marker.LinkBehind)
	}
	for _, link := range m.Links {
		if slices.Contains(link.Attributes, role) {
			s := under.reading.spans[record.IDs{Trace: link.Trace, Span: link.ID}]
			isNew := s != nil // Otherwise an earlier reading has found the wait, and kept its holder.
			return link.Trace, isNew && link.Trace != m.Trace && !s.isSampled
		}
	}
	return holder, false // The lock was held in no span.
}
