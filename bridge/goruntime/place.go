package goruntime

import (
	"cmp"
	"iter"
	"slices"

	"github.com/spanmark/spanmark/internal/format/gotrace/inside"
	"github.com/spanmark/spanmark/internal/format/gotrace/window"
	"github.com/spanmark/spanmark/marker"
)

const (
	runtimeTrackName = "Go runtime"
	assistTrackName  = "GC assists"
	// wholeProcess tells a pause itself from what requests lost to it.
	wholeProcess = ", whole process"
)

// addRanges puts the pauses and the mark phases on a track, and a pause also under one span of each request.
// So no sum by name counts the same lost time twice. The tracks get only what ends after tracksFrom.
func (p *plan) addRanges(ranges []window.Range, spans []*span, tracksFrom int64) {
	var pauses []*marker.Marker
	for _, r := range ranges {
		if r.Kind == window.Assist { // The tracker knows whose it is.
			continue
		}
		m := &marker.Marker{Category: "GC", Phase: marker.Interval, Start: r.Start, End: r.End}
		if r.Kind == window.Pause {
			inside.DescribePause(m, r.Reason)
			pauses = append(pauses, m)
		} else {
			m.Name, m.Schema = inside.NameMark, inside.MarkSchema
		}
		p.addToTrack(m, tracksFrom)
	}
	slices.SortFunc(pauses, func(a, b *marker.Marker) int { return cmp.Compare(a.Start, b.Start) })
	p.addPauses(pauses, spans)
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

// better prefers the span that has more of the pause, and then the inner one.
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
			if best.span.isTarget && m.End > best.span.readUntil {
				p.add(best)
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
