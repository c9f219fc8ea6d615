package replay

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/internal/recorder/ring"
	"github.com/spanmark/spanmark/marker"
)

// An Item is the record of a span or a marker.
type Item struct {
	record.Entry
	// Position is where the item is acknowledged.
	Position ring.Position
	Acks     ring.Acks
	// Unfinished says that the span or the interval never ended.
	Unfinished bool
}

func itemOf(r ring.Record) Item {
	entry := record.EntryOf(r.Payload, record.Place{Sequence: r.Sequence, Offset: r.Offset})
	return Item{Entry: entry, Position: r.Position, Acks: r.Acks}
}

// Sampled reports whether the item was sampled, or kept in flight mode.
func (item *Item) Sampled() bool {
	if s, ok := record.AsSpan(item.Payload); ok {
		return item.Kept || s.Sampled()
	}
	return item.Kept || record.Marker(item.Payload).Sampled()
}

// IsForBackend reports whether an item is one to send, if it has not been: one that was
// sampled, or has a [Run.ReasonToSend]. A span that another provider has ended is that
// provider's to send.
func (r *Run) IsForBackend(item *Item) bool {
	if s, ok := record.AsSpan(item.Payload); ok && s.Mirrored() {
		return item.Unfinished || r.Death != nil && item == &r.Death.own
	}
	return item.Sampled() || r.ReasonToSend(item) != keep.NotKept
}

// ReasonToSend says why an item is for the backend although it was not sampled: its trace
// was kept, or the item or another of its trace never ended.
func (r *Run) ReasonToSend(item *Item) keep.Reason {
	if item.Sampled() {
		return item.Reason
	}
	_, traceID, _ := record.Describe(item.Payload)
	switch {
	case r.keptTraces[traceID] != keep.NotKept:
		return r.keptTraces[traceID]
	case item.Unfinished || traceID.IsValid() && r.openTraces[traceID]:
		return keep.Unfinished
	}
	return keep.NotKept
}

// VisitMarkers visits the markers that ended, and then those that did not.
func (r *Run) VisitMarkers(visit func(*Item)) {
	r.visitItems(r.openMarkers, visit, func(payload []byte) bool {
		m, ok := record.AsMarker(payload)
		return ok && m.Kind() != record.KindBegin
	})
}

// VisitSpans visits the spans that ended, then those that did not, and then that of a crash.
func (r *Run) VisitSpans(visit func(*Item)) {
	r.visitItems(r.openSpans, visit, func(payload []byte) bool {
		_, ok := record.AsSpan(payload)
		return ok
	})
	if r.Death != nil && r.Death.own.Payload != nil {
		visit(&r.Death.own)
	}
}

func (r *Run) visitItems(open []Item, visit func(*Item), wanted func(payload []byte) bool) {
	var item Item
	seenDerived := map[record.Place]bool{}
	visitOnce := func(rec ring.Record) {
		item = itemOf(rec)
		if !r.settle(&item) {
			return
		}
		if item.IsDerived {
			if seenDerived[item.Place] {
				return
			}
			seenDerived[item.Place] = true
		}
		if wanted(item.Payload) && (item.Kept || !r.copied[item.Place]) {
			visit(&item)
		}
	}
	r.Visit(visitOnce)
	for _, rec := range r.Packed {
		visitOnce(rec)
	}
	for _, item = range open {
		visit(&item)
	}
}

// Marker decodes an item of [Run.VisitMarkers]. If it cannot, it reports the damage
// and returns false.
func (r *Run) Marker(item *Item, out *marker.Marker) bool {
	if err := r.Dictionary.Decode(item.Payload, item.ID(r.ID), out); err != nil {
		r.ReportUnreadable(item.Payload, err)
		return false
	}
	if item.Unfinished {
		out.Phase, out.End = marker.Interval, max(r.Last, out.Start)
		out.Fields = append(out.Fields, attribute.Bool(marker.KeyUnfinished, true))
		r.addStand(item.Payload, out)
	}
	record.MarkKept(out, item.Reason)
	return true
}

// Span returns an item of [Run.VisitSpans] with its end and its flags. The span may be
// malformed, since a chunk that was not sealed has no checksum. It stays valid, and
// appending to it changes no other.
func (r *Run) Span(item *Item) (record.Span, wire.Origin) {
	s := record.Span(item.Payload)
	if item.Unfinished {
		// What is added to the span counts against no limit, and replaces what it has.
		s, _ = new(record.Settler).Append(nil, s, r.Dictionary.Limits())
		s = r.appendStand(s)
		if r.Death != nil && r.Death.culprit == s.IDs() {
			s = r.Death.appendTo(s, max(r.Last, s.Start()))
		}
		s, _ = new(record.Settler).Append(nil, s, record.Unlimited)
		s.SetEnd(max(r.Last, s.Start()))
		s = wire.AppendFlag(s, marker.KeyUnfinished)
	}
	origin := r.Dictionary.Origin(s.Scope())
	flags := item.Entry
	flags.Incomplete = flags.Incomplete || origin.Scope == "" || origin.Resource == ""
	return flags.Flagged(s[:len(s):len(s)]), origin
}
