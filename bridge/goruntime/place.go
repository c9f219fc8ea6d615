package goruntime

import (
	"cmp"
	"iter"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/marker"
)

const (
	runtimeTrackName = "Go runtime"
	assistTrackName  = "GC assists"
	// wholeProcess tells a pause itself from what requests lost to it.
	wholeProcess = ", whole process"
	keyGoroutine = "go.goroutine.id"
)

// markerOf returns a range as a marker. Only that of an assist has a thread.
func markerOf(r window.Range) *marker.Marker {
	m := &marker.Marker{Category: "GC", Phase: marker.Interval, Start: r.Start, End: r.End}
	switch r.Kind {
	case window.Pause:
		inside.DescribePause(m, r.Reason)
	case window.Assist:
		m.Name, m.Schema, m.Thread.ID = inside.NameAssist, inside.AssistSchema, r.Goroutine
		m.Fields = []attribute.KeyValue{attribute.Int64(keyGoroutine, r.Goroutine)}
	case window.Mark:
		m.Name, m.Schema = inside.NameMark, inside.MarkSchema
	}
	return m
}

// addRanges puts a pause on a track, and under one span of each request. An assist goes under
// one of the spans that its goroutine started, or else on a track. So no sum by name counts the
// same lost time twice. The tracks get only what ends after tracksFrom.
func (p *plan) addRanges(ranges []window.Range, spans []*span, tracksFrom int64) {
	slices.SortFunc(ranges, func(a, b window.Range) int { return cmp.Compare(a.Start, b.Start) })
	var pauses []*marker.Marker
	assists := map[int64][]*marker.Marker{}
	for _, r := range ranges {
		m := markerOf(r)
		if r.Kind == window.Assist {
			assists[r.Goroutine] = append(assists[r.Goroutine], m)
			continue
		}
		p.addToTrack(m, tracksFrom)
		if r.Kind == window.Pause {
			pauses = append(pauses, m)
		}
	}
	p.addPauses(pauses, spans)
	p.addAssists(assists, spans, tracksFrom)
}

func (p *plan) addToTrack(m *marker.Marker, tracksFrom int64) {
	if m.End <= tracksFrom {
		return
	}
	onTrack := *m
	// A key keeps intervals that only happen to coincide from nesting.
	onTrack.Thread, onTrack.Key = marker.Thread{Name: runtimeTrackName}, m.Schema.Type
	switch m.Schema {
	case inside.AssistSchema:
		onTrack.Thread.Name = assistTrackName
	case inside.PauseSchema:
		onTrack.Name += wholeProcess
	}
	p.add(placement{marker: &onTrack, start: m.Start, end: m.End, weight: m.End - m.Start})
}

// addIfNew adds a range under a span, unless that is no target or has it already.
func (p *plan) addIfNew(at placement) {
	if at.span.isTarget && at.marker.End > at.span.Done {
		p.add(at)
	}
}

// better prefers the span that has more of the range, and then the inner one.
func better(a, b placement) placement {
	if a.span == nil {
		return b
	}
	preference := cmp.Or(
		cmp.Compare(b.weight, a.weight),
		cmp.Compare(b.span.depth, a.span.depth),
		cmp.Compare(b.span.start, a.span.start),
	)
	if preference > 0 {
		return b
	}
	return a
}

func (p *plan) addPauses(pauses []*marker.Marker, spans []*span) {
	byRequest := map[*span]placement{}
	for m, open := range overlaps(pauses, spans) {
		clear(byRequest)
		for _, s := range open {
			byRequest[s.root] = better(byRequest[s.root], clipped(m, s))
		}
		for _, best := range byRequest {
			p.addIfNew(best)
		}
	}
}

func (p *plan) addAssists(assists map[int64][]*marker.Marker, spans []*span, tracksFrom int64) {
	started := map[int64][]*span{}
	for _, s := range spans {
		isHandedOver := s.MayBeHandedOver && s.end != never
		if assists[s.Goroutine] != nil && !isHandedOver {
			started[s.Goroutine] = append(started[s.Goroutine], s)
		}
	}
	for goroutine, own := range assists {
		for m, open := range overlaps(own, started[goroutine]) {
			var best placement
			for _, s := range open {
				best = better(best, clipped(m, s))
			}
			if best.span == nil {
				p.addToTrack(m, tracksFrom)
			} else {
				p.addIfNew(best)
			}
		}
	}
}

// overlaps yields each interval with the spans that are open in it. Both lists are
// in order of start, and the intervals do not overlap each other.
func overlaps(intervals []*marker.Marker, spans []*span) iter.Seq2[*marker.Marker, []*span] {
	return func(yield func(*marker.Marker, []*span) bool) {
		var open []*span
		for _, m := range intervals {
			for ; len(spans) > 0 && spans[0].start < m.End; spans = spans[1:] {
				open = append(open, spans[0])
			}
			open = slices.DeleteFunc(open, func(s *span) bool { return s.end <= m.Start })
			if !yield(m, open) {
				return
			}
		}
	}
}
