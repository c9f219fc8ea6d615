package gecko

import (
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/marker"
)

// A markerWriter writes the marker table of one thread. Each span is followed
// by its events, which is how a reader tells whose they are.
type markerWriter struct {
	*profile
	*output

	// The columns that follow the data.
	phases     []marker.Phase
	names      []stringIndex
	categories []markerCategory

	// State of the marker being written.
	slots   []geckofile.Slot
	typed   []typedValue
	taken   []bool // By field index.
	literal []byte
}

func (w *markerWriter) write(t thread) {
	// The times come before the data, so that a reader can stream.
	w.writeStarts(t)
	w.writeEnds(t)
	w.names = make([]stringIndex, 0, len(w.phases))
	w.categories = make([]markerCategory, 0, len(w.phases))
	w.open(`,"data":`)
	for d := range t.markers {
		w.addSpan(d)
		for e := range d.span.Events() {
			if w.shows(d, e) {
				w.addEvent(d, e)
			}
		}
	}
	if t.note != "" {
		w.addNote(t.note)
	}
	w.close()
	column(w.output, `,"name":`, w.names)
	column(w.output, `,"phase":`, w.phases)
	column(w.output, `,"category":`, w.categories)
	endTable(w.output, len(w.names))
}

// shows reports whether a drawing has the event. A graph's points are not copied.
func (w *markerWriter) shows(d drawing, e spantree.Event) bool {
	return !d.copy || !w.isPoint(e.Attributes, w.types.ofEvent(w.tree, e))
}

func (w *markerWriter) writeStarts(t thread) {
	add := func(start int64, phase marker.Phase) {
		w.next()
		w.millis(start - w.zero)
		w.phases = append(w.phases, phase)
	}
	w.open(`{"startTime":`)
	for d := range t.markers {
		add(d.span.Interval().Start, marker.Interval)
		for e := range d.span.Events() {
			if w.shows(d, e) {
				add(w.drawnAt(d.span, e), marker.Instant)
			}
		}
	}
	if t.note != "" {
		add(w.whole.Start, marker.Interval)
	}
	w.close()
}

func (w *markerWriter) writeEnds(t thread) {
	phases := w.phases
	add := func(end int64) {
		w.next()
		w.millis(end - w.zero)
		for phases = phases[1:]; len(phases) > 0 && phases[0] == marker.Instant; phases = phases[1:] {
			w.raw(",null")
		}
	}
	w.open(`,"endTime":`)
	for d := range t.markers {
		add(d.span.Interval().End)
	}
	if t.note != "" {
		add(w.whole.End)
	}
	w.close()
}

func (w *markerWriter) addSpan(d drawing) {
	s := d.span
	typ := w.types.ofSpan(s)
	if !d.copy && w.isPoint(s.Attributes(), typ) {
		w.begin(typ.openings.original, w.graphName(s, s.Name()), markerCategory(categoryGraphs))
	} else {
		w.begin(typ.opening(d), w.spanName(d), d.category)
	}
	w.writeSpan(s, typ)
}

func (w *markerWriter) addEvent(d drawing, e spantree.Event) {
	typ := w.types.ofEvent(w.tree, e)
	switch {
	case w.isPoint(e.Attributes, typ):
		w.begin(typ.openings.original, w.graphName(d.span, e.Name), markerCategory(categoryGraphs))
	case d.band != nil:
		w.begin(typ.opening(d), w.eventName(d, e), d.category)
	default:
		w.begin(typ.opening(d), w.eventName(d, e), markerCategory(categoryEvents))
	}
	w.writeEvent(d.span, e, typ)
}

func (w *markerWriter) addNote(text string) {
	w.begin(w.types.note.openings.copy, w.tables.strings.add("Note"), markerCategory(categoryNote))
	w.text(text)
	w.raw("}")
}

// begin starts a marker, and writes its data up to the value of the field "name".
func (w *markerWriter) begin(opening string, name stringIndex, category markerCategory) {
	w.names = append(w.names, name)
	w.categories = append(w.categories, category)
	w.next()
	w.raw(opening)
}
