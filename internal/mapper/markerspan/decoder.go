package markerspan

import (
	"math"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/marker"
)

// PhaseOf returns the phase of a span whose attribute marker.phase has a text. It
// reports false if the span is malformed: the phase is unknown, or a time is unusable.
func PhaseOf(text string, start, end uint64) (marker.Phase, bool) {
	phase, isKnown := marker.ParsePhase(text)
	switch phase {
	case marker.Instant, marker.Start:
		end = start
	case marker.End:
		start = end
	}
	return phase, isKnown && start <= end && end > 0 && end < math.MaxInt64-mapper.MinLength
}

// A Head is what a marker span has besides attributes, status and extras.
type Head struct {
	Resource *mapper.Resource
	Scope    *mapper.Scope

	Name       string
	Phase      marker.Phase
	Start, End int64
	Trace      trace.TraceID
	ID, Parent trace.SpanID
}

// A Decoder makes the mapper's input of marker spans, in whatever form those are.
// For each span, call Begin, then Next and Attribute for each attribute, and then End. The
// zero value is ready.
type Decoder struct {
	input  mapper.Input
	marker marker.Marker

	// These are of the span under way.
	trace             trace.TraceID
	saysAsync, isRoot bool
	// hasTexts says that an attribute has set a text of marker or input.
	hasTexts bool
}

// Begin starts a span.
func (d *Decoder) Begin(h *Head) {
	m, in := &d.marker, &d.input
	// Most spans change little, and each pointer that is stored is work for the garbage collector.
	if d.hasTexts || in.Resource != h.Resource || in.Scope != h.Scope || in.Extras != nil || m.Links != nil {
		*m = marker.Marker{Fields: m.Fields}
		*in = mapper.Input{Marker: m, Resource: h.Resource, Scope: h.Scope}
		if h.Scope.Schema != nil {
			in.Type = h.Scope.Schema.Type
		}
	}
	m.Name, m.Fields = h.Name, m.Fields[:0]
	m.Phase, m.Start, m.End = h.Phase, h.Start, h.End
	m.Trace, m.Parent, m.ID = trace.TraceID{}, h.Parent, h.ID
	m.Thread.ID, m.Async = 0, false
	in.HasThreadID, in.PreferredTrace, in.Identity = false, trace.TraceID{}, 0
	if h.ID.IsValid() {
		d.input.Identity = mapper.Digest(h.Phase).WithTrace(h.Trace).WithSpan(h.ID)
	}
	d.trace, d.saysAsync, d.isRoot, d.hasTexts = h.Trace, false, false, false
}

// Next returns where the caller puts the value of the span's next attribute. Most stay there, as fields.
func (d *Decoder) Next() *attribute.Value {
	m := &d.marker
	if len(m.Fields) == cap(m.Fields) {
		m.Fields = slices.Grow(m.Fields, 1)
	}
	return &m.Fields[:len(m.Fields)+1][len(m.Fields)].Value
}

// Attribute takes the attribute whose value is at [Decoder.Next], and which is not the
// phase. One of the wrong type for its meaning stays a field.
func (d *Decoder) Attribute(key string) {
	m := &d.marker
	field := &m.Fields[:len(m.Fields)+1][len(m.Fields)]
	switch v := &field.Value; {
	case key == marker.KeyPair:
		m.Key, d.hasTexts = v.String(), true
	case key == marker.KeyAsync && v.Type() == attribute.BOOL:
		m.Async, d.saysAsync = v.AsBool(), true
	case key == marker.KeyRoot && v.Type() == attribute.BOOL:
		d.isRoot = v.AsBool()
	case key == marker.KeyThreadID && v.Type() == attribute.INT64:
		m.Thread.ID, d.input.HasThreadID = v.AsInt64(), true
	case d.textFor(key) != nil && v.Type() == attribute.STRING:
		*d.textFor(key), d.hasTexts = v.AsString(), true
	default:
		if key == marker.KeyThreadID {
			m.Thread.ID = threadIDOf(v.String())
		}
		field.Key = attribute.Key(key)
		m.Fields = m.Fields[:len(m.Fields)+1]
	}
}

// textFor returns the text of the marker that an attribute holds, or nil.
func (d *Decoder) textFor(key string) *string {
	switch key {
	case marker.KeyCategory:
		return &d.marker.Category
	case marker.KeySubcategory:
		return &d.marker.Subcategory
	case marker.KeyType:
		return &d.input.Type
	case marker.KeyWindow:
		return &d.marker.Window
	case marker.KeyStack:
		return &d.marker.Stack
	case marker.KeyThreadName:
		return &d.marker.Thread.Name
	default:
		return nil
	}
}

// threadIDOf tells threads apart that have no number.
func threadIDOf(text string) int64 { return int64(mapper.Digest(0).WithText(text)) }

// End returns the input, which is valid until the next Begin. The caller sets the
// span's kind and status, and adds any links and extras.
func (d *Decoder) End() *mapper.Input {
	m := &d.marker
	if !d.saysAsync {
		m.Async = m.Key != ""
	}
	if m.Thread.ID == 0 && !d.input.HasThreadID && m.Thread.Name != "" {
		m.Thread.ID = threadIDOf(m.Thread.Name)
	}
	switch {
	case OnlyRoutes(d.trace):
	case d.isRoot || m.Parent.IsValid():
		m.Trace = d.trace
	default:
		d.input.PreferredTrace = d.trace
	}
	return &d.input
}
