package firefox

import (
	"math"
	"strconv"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/marker"
)

const (
	keySite            = "firefox.site"
	keyPrivate         = "firefox.private_browsing"
	keyBelowResolution = "firefox.below_resolution"
)

// Intervals of these types or names are time spent waiting, or work of other
// threads. What their thread does meanwhile is no part of them.
var (
	asyncTypes = set(
		"Network", "IPC", "GCMajor", "CC", "CSSAnimation", "CSSTransition", "CONTENT_FRAME_TIME",
		"CONTENT_FULL_PAINT_TIME", "Url",
	)
	asyncNames = set(
		"DocumentLoad", "FirstContentfulPaint", "FirstContentfulComposite", "FirstNonBlankPaint",
		"LargestContentfulPaint", "TimeToFirstInteractive (TTFI)", "ContentPaint Payload Presented",
		"RefreshObserver", "RefreshDriverTick waiting for paint", "Image Load", "Process",
		"Process Immediate Launch", "Profilers handover", "IPC Accumulator", "UpdateTimer", "Parallel marking ran",
		"Parallel marking wait",
	)
)

// pageClockTypes are timed by the clock that pages see, which Firefox coarsens
// to as much as a millisecond. Work that reads as zero did take time, and Jaeger
// takes a span of no length for a fault.
var pageClockTypes = set("UserTiming", "ConsoleTiming")

func set(items ...string) map[string]bool {
	m := map[string]bool{}
	for _, item := range items {
		m[item] = true
	}
	return m
}

func (t *timeline) emit(sink format.Sink) error {
	var m marker.Marker
	var stacks *stackWriter
	for i, tr := range t.tracks {
		if i == 0 || tr.own.stacks != nil || t.tracks[i-1].own.stacks != nil || tr.doc != t.tracks[i-1].doc {
			stacks = newStackWriter(tr.tables())
		}
		for i := range tr.events {
			e := &tr.events[i]
			if e.absorbed {
				continue
			}
			t.fill(&m, tr, e)
			m.Stack = stacks.text(e.payload.stack)
			t.spelled += int64(len(m.Name) + len(m.Category) + stacks.takeSpelled())
			if err := t.limits.CheckCopies("names and stacks", t.size, t.spelled); err != nil {
				return err
			}
			if err := sink.Marker(&m); err != nil {
				return err
			}
			if err := t.emitPhases(&m, tr, e, sink); err != nil {
				return err
			}
		}
		tr.events = nil
	}
	return nil
}

// fill makes m the marker for e, and reuses its slices.
func (t *timeline) fill(m *marker.Marker, tr *track, e *event) {
	typ := t.types[e.typ]
	*m = marker.Marker{
		Name: tr.strings[e.name], Phase: e.phase, Process: tr.process, Thread: tr.id,
		Schema: typ.schema, Fields: m.Fields[:0], Links: m.Links[:0],
	}
	if e.phase != marker.End {
		m.Start = t.origin + e.start
	}
	if e.phase == marker.End || e.phase == marker.Interval {
		m.End = t.origin + e.end
	}
	if e.category >= 0 {
		m.Category = tr.doc.categories[e.category]
	}
	if e.payload.window > 0 {
		m.Window = strconv.FormatFloat(e.payload.window, 'f', -1, 64)
	}
	m.Async = e.phase != marker.Instant && (typ.async || asyncNames[m.Name])

	switch typ.schema {
	case requestSchema:
		t.fillRequest(m, e)
	case messageSchema:
		m.Fields = t.appendMessageFields(m.Fields, e.payload)
	case majorSchema, sliceSchema, minorSchema:
		m.Fields = t.appendGCFields(m.Fields, tr, typ.schema, e.payload)
	default:
		for _, f := range e.payload.fields {
			m.Fields = t.appendField(m.Fields, tr, typ, f)
		}
	}
	if m.Phase == marker.Interval && m.End == m.Start && pageClockTypes[t.words[e.typ]] {
		m.End++
		m.Fields = append(m.Fields, attribute.Bool(keyBelowResolution, true))
	}
	if t.isPrivate(tr, e) {
		m.Fields = append(m.Fields, attribute.Bool(keyPrivate, true))
	}
	if r := e.relations; r != nil {
		m.ID, m.Parent = r.id, r.parent
		m.Fields = append(m.Fields, r.fields...)
		m.Links = append(m.Links, r.links...)
	}
}

func (t *timeline) isPrivate(tr *track, e *event) bool {
	return tr.private || e.payload.private || t.private[e.payload.window]
}

func (t *timeline) appendField(dst []attribute.KeyValue, tr *track, typ *markerType, f field) []attribute.KeyValue {
	key := attribute.Key(t.words[f.key])
	if f.kind != numberField {
		return append(dst, attribute.KeyValue{Key: key, Value: t.valueOf(f)})
	}
	// Processing shifts these two in any payload.
	if key == "startTime" || key == "endTime" {
		return append(dst, key.Float64(f.value+tr.shift))
	}
	switch typ.encodings[f.key] {
	case fractional:
		return append(dst, key.Float64(f.value))
	case microseconds:
		f.value = math.Round(f.value * 1e3)
	case stringIndex, flowID, terminatingFlowID:
		if text, ok := at(tr.strings, f.value); ok {
			t.spelled += int64(len(text))
			return append(dst, key.String(text))
		}
	}
	return append(dst, attribute.KeyValue{Key: key, Value: numberValue(f.value)})
}
