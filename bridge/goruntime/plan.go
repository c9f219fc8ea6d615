package goruntime

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/recorder/keep"
	"github.com/spanmark/spanmark/marker"
)

// A placement is a marker on a track or under a span, with the times that it has there.
type placement struct {
	marker     *marker.Marker
	span       *span
	start, end int64
	// weight is the time that it accounts for.
	weight int64
	// isOfKept says that the span's trace is kept.
	isOfKept bool
}

// A plan has the placements that a reading finds.
type plan struct {
	// choice has the traces. Kept ones come before sampled ones, which may be very many.
	choice
	shortlist
}

func newPlan(chosen choice, limit int) *plan { return &plan{chosen, shortlist{limit: limit}} }

func (p *plan) add(at placement) {
	if at.weight <= 0 {
		return
	}
	at.isOfKept = at.span != nil && p.traces[at.span.Trace] != keep.NotKept
	p.shortlist.add(at)
}

// addMarker takes a marker of the tracker. An instant weighs what its durations add up to.
func (p *plan) addMarker(m *marker.Marker, under *span) {
	if m.Phase == marker.Interval {
		p.add(clipped(m, under))
		return
	}
	at := placement{marker: m, span: under, start: min(max(m.Start, under.start), under.end)}
	for _, kv := range m.Fields {
		if kv.Value.Type() == attribute.INT64 && kv.Key != marker.KeySampleCount {
			at.weight += kv.Value.AsInt64()
		}
	}
	p.add(at)
}

func clipped(m *marker.Marker, under *span) placement {
	start, end := max(m.Start, under.start), min(m.End, under.end)
	return placement{marker: m, span: under, start: start, end: end, weight: end - start}
}

const keyGap = "go.gap.duration"

var gapSchema = &marker.Schema{Type: "go.gap", Fields: []marker.Field{
	{Key: keyGap, Label: "Time before the window", Format: marker.FormatDuration, InLabel: true},
}}

// addGaps says, once in each request, how much of its time the window no longer had.
func (p *plan) addGaps(targets []*span, windowStart int64) {
	earliest := map[*span]*span{}
	for _, s := range targets {
		if first := earliest[s.root]; first == nil || s.unexplainedFrom() < first.unexplainedFrom() {
			earliest[s.root] = s
		}
	}
	for _, s := range earliest {
		gap := min(windowStart, s.end) - s.unexplainedFrom()
		if gap >= inside.LongWait {
			p.addMarker(&marker.Marker{
				Name: "waits not known", Category: "Other", Schema: gapSchema, Thread: inside.Thread(s.Goroutine),
				Start: s.unexplainedFrom(), Fields: []attribute.KeyValue{attribute.Int64(keyGap, gap)},
			}, s)
		}
	}
}
