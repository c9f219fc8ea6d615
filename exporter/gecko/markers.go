package gecko

import (
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/marker"
)

// A markerWriter writes the marker table of one thread. Each span is followed
// by its events, which is how a reader tells whose they are.
//
// The viewer draws markers of one name in rows that it fills by time. So all
// spans share one name, and form a waterfall.
type markerWriter struct {
	*profile
	*output

	names  []stringIndex
	phases []marker.Phase

	// State of the marker being written.
	slots   []geckofile.Slot
	typed   []typedValue
	taken   []bool // By field index.
	literal []byte
}

func (w *markerWriter) write(spans []int32) {
	w.writeTimes(spans)
	spansName, eventsName := w.tables.strings.add("Spans"), w.tables.strings.add("Events")
	w.names = make([]stringIndex, 0, len(w.phases))
	w.open(`,"data":`)
	for _, index := range spans {
		s := w.tree.Span(int(index))
		w.addName(spansName, s.Name(), w.writeSpan(s))
		for e := range s.Events() {
			w.addName(eventsName, e.Name, w.writeEvent(s, e))
		}
	}
	w.close()
	column(w.output, `,"name":`, w.names)
	w.byPhase(`,"phase":`, int64(marker.Interval), int64(marker.Instant))
	w.byPhase(`,"category":`, int64(categorySpans), int64(categoryEvents))
	endTable(w.output, len(w.names))
}

// addName names a marker. One that is a point of a graph keeps its own name,
// which becomes the track's.
func (w *markerWriter) addName(shared stringIndex, own string, graphed bool) {
	if graphed {
		if slices.Contains(viewerNames, own) {
			own += " graph"
		}
		shared = w.tables.strings.add(own)
	}
	w.names = append(w.names, shared)
}

func (w *markerWriter) byPhase(before string, interval, instant int64) {
	w.open(before)
	for _, phase := range w.phases {
		w.next()
		if phase == marker.Interval {
			w.int(interval)
		} else {
			w.int(instant)
		}
	}
	w.close()
}

// writeTimes comes before the data, so that a reader can stream.
func (w *markerWriter) writeTimes(spans []int32) {
	w.open(`{"startTime":`)
	for _, index := range spans {
		s := w.tree.Span(int(index))
		w.next()
		w.millis(s.Interval().Start - w.zero)
		w.phases = append(w.phases, marker.Interval)
		for e := range s.Events() {
			w.next()
			w.millis(w.drawnAt(s, e) - w.zero)
			w.phases = append(w.phases, marker.Instant)
		}
	}
	w.close()
	w.open(`,"endTime":`)
	for _, phase := range w.phases {
		w.next()
		if phase == marker.Instant {
			w.raw("null")
			continue
		}
		w.millis(w.tree.Span(int(spans[0])).Interval().End - w.zero)
		spans = spans[1:]
	}
	w.close()
}

// drawnAt moves an event into the profile, outside which the viewer shows nothing.
func (p *profile) drawnAt(s spantree.Span, e spantree.Event) int64 {
	return max(min(s.TimeOf(e), p.whole.End), p.whole.Start)
}

// exact reports whether a time can be read back from where it is drawn.
func (p *profile) exact(given pcommon.Timestamp, drawn int64) bool {
	return given == pcommon.Timestamp(drawn) && drawn-p.zero <= geckofile.MaxExactNanos
}

func (w *markerWriter) writeSpan(s spantree.Span) (graphed bool) {
	typ := w.types.ofSpan(s)
	w.next()
	w.raw(typ.opening)
	w.text(s.Name())
	category, details := w.places[s.Index()].category, s.Details()
	w.raw(`,"color":"`)
	w.raw(w.categories.list[category].marker)
	w.raw(`","origin":[`)
	w.int(int64(s.Resource().Index))
	w.raw(",")
	w.int(int64(s.Scope().Index))
	w.raw("]")
	w.enum(`,"kind":"`, int32(s.Kind()), geckofile.Kinds)
	w.enum(`,"status":"`, int32(s.Status()), geckofile.Statuses)
	w.writeDetails(details)
	graphed = w.writeAttributes(s.Attributes(), typ)
	if (category == categoryPartial || category == categoryError) && s.Flag(marker.KeyUnfinished) {
		w.raw(`,"unfinished":true`)
	}
	if start, end := s.Timestamps(); !w.exact(start, s.Interval().Start) || !w.exact(end, s.Interval().End) {
		w.writeExactTimes(start, end)
	}
	if shift := s.Shift(); shift != 0 {
		w.optionalText(`,"clockShift":`, shift.String())
	}
	w.writeLinks(s)
	w.writeIDs(s)
	return graphed
}

func (w *markerWriter) writeIDs(s spantree.Span) {
	traceID, parentID := s.TraceID(), s.ParentID()
	w.raw(`,"traceId":`)
	w.hex(traceID[:])
	if !parentID.IsEmpty() {
		w.raw(`,"parentId":`)
		w.hex(parentID[:])
	}
	w.endMarker(s.ID())
}

func (w *markerWriter) endMarker(id pcommon.SpanID) {
	w.raw(`,"spanId":`)
	w.hex(id[:])
	w.raw("}")
}

func (w *markerWriter) writeDetails(d spantree.Details) {
	w.optionalText(`,"statusMessage":`, d.StatusMessage)
	w.optionalText(`,"traceState":`, d.TraceState)
	w.optionalCount(`,"flags":`, d.Flags)
	w.optionalCount(`,"droppedAttributes":`, d.DroppedAttributes)
	w.optionalCount(`,"droppedEvents":`, d.DroppedEvents)
	w.optionalCount(`,"droppedLinks":`, d.DroppedLinks)
}

func (w *markerWriter) writeEvent(s spantree.Span, e spantree.Event) (graphed bool) {
	typ := w.types.ofEvent(w.tree, e)
	w.next()
	w.raw(typ.opening)
	w.text(e.Name)
	if e.Name == "exception" {
		w.raw(`,"color":"red"`)
	}
	graphed = w.writeAttributes(e.Attributes, typ)
	w.optionalCount(`,"droppedAttributes":`, e.DroppedAttributes)
	if !w.exact(e.Time, w.drawnAt(s, e)) {
		w.writeExactTimes(e.Time, e.Time)
	}
	w.endMarker(s.ID())
	return graphed
}

func (w *markerWriter) writeExactTimes(start, end pcommon.Timestamp) {
	startText := strconv.FormatUint(uint64(start), 10)
	endText := strconv.FormatUint(uint64(end), 10)
	w.raw(`,"exactTimes":["` + startText + `","` + endText + `"]`)
}

func (w *markerWriter) writeLinks(s spantree.Span) {
	opened := false
	for l := range s.Links() {
		if !opened {
			w.open(`,"links":`)
			opened = true
		}
		w.next()
		w.raw("[")
		w.hex(l.TraceID[:])
		w.raw(",")
		w.hex(l.SpanID[:])
		w.raw(",")
		w.literal = geckofile.AppendMapLiteral(w.literal[:0], l.Attributes)
		w.text(string(w.literal))
		w.raw(",")
		w.text(l.TraceState)
		flags := strconv.FormatUint(uint64(l.Flags), 10)
		dropped := strconv.FormatUint(uint64(l.DroppedAttributes), 10)
		w.raw(`,"` + flags + `","` + dropped + `"]`)
	}
	if opened {
		w.close()
	}
}

func (w *markerWriter) enum(opening string, value int32, names []string) {
	if value == 0 {
		return
	}
	w.raw(opening)
	if value > 0 && int(value) < len(names) {
		w.raw(names[value])
	} else {
		w.int(int64(value))
	}
	w.raw(`"`)
}

func (w *markerWriter) optionalText(opening, s string) {
	if s != "" {
		w.raw(opening)
		w.text(s)
	}
}

func (w *markerWriter) optionalCount(opening string, n uint32) {
	if n != 0 {
		w.raw(opening)
		w.int(int64(n))
	}
}
