package gecko

import (
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/format/geckofile"
	"github.com/spanmark/spanmark/marker"
)

// drawnAt moves an event into the profile, outside which the viewer shows nothing.
func (p *profile) drawnAt(s spantree.Span, e spantree.Event) int64 {
	return max(min(s.TimeOf(e), p.whole.End), p.whole.Start)
}

// exact reports whether a time can be read back from where it is drawn.
func (p *profile) exact(given pcommon.Timestamp, drawn int64) bool {
	return given == pcommon.Timestamp(drawn) && drawn-p.zero <= geckofile.MaxExactNanos
}

// writeSpan writes the rest of the data that [markerWriter.begin] has opened.
func (w *markerWriter) writeSpan(s spantree.Span, typ *markerType) {
	w.text(s.Name())
	category, details := w.places[s.Index()].category, s.Details()
	w.raw(`,"color":"`)
	w.raw(w.profile.categories.list[category].marker)
	w.raw(`","origin":[`)
	w.int(int64(s.Resource().Index))
	w.raw(",")
	w.int(int64(s.Scope().Index))
	w.raw("]")
	w.enum(`,"kind":"`, int32(s.Kind()), geckofile.Kinds)
	w.enum(`,"status":"`, int32(s.Status()), geckofile.Statuses)
	w.writeDetails(details)
	w.writeAttributes(s.Attributes(), typ)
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
	if parentID := s.ParentID(); !parentID.IsEmpty() {
		w.raw(`,"parentId":`)
		w.hex(parentID[:])
	}
	w.endMarker(s)
}

// endMarker writes what a span and its events are all found by.
func (w *markerWriter) endMarker(s spantree.Span) {
	traceID, spanID := s.TraceID(), s.ID()
	w.raw(w.processOf(s).fields)
	w.raw(`,"traceId":`)
	w.hex(traceID[:])
	w.raw(`,"spanId":`)
	w.hex(spanID[:])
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

// writeEvent writes the rest of the data that [markerWriter.begin] has opened.
func (w *markerWriter) writeEvent(s spantree.Span, e spantree.Event, typ *markerType) {
	w.text(e.Name)
	if e.Name == "exception" {
		w.raw(`,"color":"red"`)
	}
	w.writeAttributes(e.Attributes, typ)
	w.optionalCount(`,"droppedAttributes":`, e.DroppedAttributes)
	if !w.exact(e.Time, w.drawnAt(s, e)) {
		w.writeExactTimes(e.Time, e.Time)
	}
	w.endMarker(s)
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
