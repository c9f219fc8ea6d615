package gecko

import (
	"iter"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A drawing is one appearance of a span, with its events, as markers of a thread.
//
// Each span has one original, on "All spans", from which it is read back. Only the
// spans of repeated bands have copies.
type drawing struct {
	span  spantree.Span
	style style
	copy  bool
	// category is that of the span's marker.
	category markerCategory
	band     *band  // For inWaterfall and byDepth.
	row      string // The name of its row, for inWaterfall.
}

// A style says how markers are named, and so where the chart puts them. The
// Marker Table shows the same name, so no one marker can have both a row in a
// waterfall and its real name.
type style uint8

const (
	// byName is the real name, indented by depth.
	byName style = iota
	// byDepth is the real name after the number of its band and its depth.
	byDepth
	// inWaterfall is the name of a band's row, for the chart alone.
	inWaterfall
	// inTable is the real name, for the table alone.
	inTable
)

// drawAll yields the markers of "All spans".
func (p *profile) drawAll() iter.Seq[drawing] {
	bands := map[spantree.Trace]*band{}
	var waterfalls []drawing
	for i := range p.bands {
		b := &p.bands[i]
		bands[b.trace] = b
		if b.repeated {
			waterfalls = appendWaterfall(waterfalls, b, slices.Collect(b.trace.Spans()))
		}
	}
	return func(yield func(drawing) bool) {
		for _, trace := range p.tree.Traces() {
			d := original(bands[trace])
			for d.span = range trace.Spans() {
				if !yield(d) {
					return
				}
			}
		}
		slices.Values(waterfalls)(yield)
	}
}

// original says how the originals of a trace are drawn. The trace's band may be nil.
func original(b *band) drawing {
	switch {
	case b == nil:
		return drawing{style: byName, category: markerCategory(categoryOtherTraces)}
	case b.repeated:
		return drawing{style: inTable, category: markerCategory(categorySpans)}
	default:
		return drawing{style: byDepth, category: b.category, band: b}
	}
}

func appendWaterfall(list []drawing, b *band, spans []spantree.Span) []drawing {
	rows := waterfallRows(spans)
	names := b.rowNames(rows)
	d := drawing{style: inWaterfall, copy: true, category: b.category, band: b}
	for _, s := range spans {
		d.span = s
		d.row = names[rows[s]]
		list = append(list, d)
	}
	return list
}

// drawCriticalPaths returns the markers of "Critical path": the repeated bands, less
// the spans that their traces never waited for. It reports whether that is every trace.
func (p *profile) drawCriticalPaths() (list []drawing, complete bool) {
	traces := 0
	for i := range p.bands {
		b := &p.bands[i]
		if !b.repeated {
			continue
		}
		traces++
		spans := criticalSpans(b.trace)
		list = appendWaterfall(list, b, spans)
		for _, s := range spans {
			list = append(list, drawing{span: s, style: inTable, copy: true, category: markerCategory(categorySpans)})
		}
	}
	return list, traces == len(p.tree.Traces())
}

// criticalSpans returns, in the tree's order, the root of a trace and the spans that
// its critical path leads through.
func criticalSpans(trace spantree.Trace) []spantree.Span {
	spans := slices.Collect(trace.Spans())
	onPath := map[spantree.Span]bool{trace.Root(): true}
	for _, s := range slices.Backward(spans) {
		onPath[s] = onPath[s] || s.CriticalTime() > 0
		if parent, ok := s.Parent(); ok && onPath[s] {
			onPath[parent] = true
		}
	}
	return slices.DeleteFunc(spans, func(s spantree.Span) bool { return !onPath[s] })
}

// drawLanes gives each lane its spans of the repeated bands. The first lane stands for
// the process, and gets those of the other lanes too, unless it is one real thread.
func (p *profile) drawLanes() {
	// A span without a lane is shown with its parent.
	shownOn := map[spantree.Span]int32{}
	for _, b := range p.bands {
		if !b.repeated {
			continue
		}
		for s := range b.trace.Spans() {
			at := p.places[s.Index()]
			n := max(at.lane, 0)
			if parent, ok := s.Parent(); ok && at.lane == none && p.places[parent.Index()].process == at.process {
				n = shownOn[parent]
			}
			shownOn[s] = n

			proc := p.processes[at.process]
			proc.repeated++
			d := drawing{span: s, style: byName, copy: true, category: markerCategory(categorySpans)}
			proc.lanes[n].markers = append(proc.lanes[n].markers, d)
			if first := &proc.lanes[0]; n != 0 && first.name == "" {
				first.markers = append(first.markers, d)
			}
		}
	}
}
