package goruntime

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/marker"
)

// A placement is a marker on a track or under a span, with the times that it has there.
type placement struct {
	marker     *marker.Marker
	span       *span
	start, end int64
	// weight is the time that it accounts for.
	weight int64
}

func (at placement) isOfKept() bool { return at.span != nil && at.span.isKept }

// isRepeated reports whether an earlier reading has found it too. A gap is never so, since the window has moved.
func (at placement) isRepeated() bool {
	return at.span != nil && at.span.reading.repeated != nil && at.marker.Schema != gapSchema
}

// A plan has the placements that a reading finds. Past its limit it keeps the weightiest, and counts the rest.
type plan struct {
	limit      int
	placements []placement
	omitted    omissions
	// notes tell of what open spans had no room for. They count against no limit.
	notes []placement
}

func (p *plan) add(at placement) {
	if at.weight <= 0 || at.isRepeated() && at.span.reading.written[at.identity()] {
		return
	}
	p.placements = append(p.placements, at)
	if len(p.placements)/2 > p.limit {
		p.trim()
	}
}

// trim leaves as many as the limit, in order: those of kept traces first, since sampled ones may be
// very many, and then the weightiest.
func (p *plan) trim() {
	slices.SortFunc(p.placements, func(a, b placement) int {
		switch {
		case a.isOfKept() == b.isOfKept():
			return cmp.Compare(b.weight, a.weight)
		case a.isOfKept():
			return -1
		}
		return 1
	})
	left := min(p.limit, len(p.placements))
	p.omitted.add(p.placements[left:]...)
	p.placements = p.placements[:left]
}

// addMarker takes a marker of the tracker. An instant weighs what its durations add up to.
func (p *plan) addMarker(m *marker.Marker, under *span) {
	if m.Phase == marker.Interval {
		p.add(clipped(m, under))
		return
	}
	at := placement{marker: m, span: under, start: min(max(m.Start, under.start), under.end)}
	if m.Name == inside.NameLeftOut {
		if !at.isRepeated() {
			p.notes = append(p.notes, at)
		}
		return
	}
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
