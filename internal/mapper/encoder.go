package mapper

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/marker"
)

// An Encoder writes markers as marker spans, for a mapper elsewhere to map.
//
// A marker without a trace gets a trace id that only routes it. The id comes
// from its process and thread or, if it is asynchronous and has a key, from its
// process, name and key. So markers that may pair or nest have the same one.
type Encoder struct {
	catalog catalog
	out     grouper
	count   int
	seq     int64
	attrs   []attribute.KeyValue
}

// NewEncoder returns an empty Encoder. It is not safe for concurrent use.
func NewEncoder() *Encoder { return &Encoder{catalog: newCatalog(nil)} }

// Add writes one marker. Its span id is the marker's ID or, without one,
// derives from the markers added so far.
func (e *Encoder) Add(m *marker.Marker) {
	e.count++
	e.seq++
	from := e.catalog.originOf(m)
	span := e.out.spans(from.proc, e.catalog.scopeOf(m.Schema)).AppendEmpty()

	route := from.proc.digest.withInt(m.Thread.ID)
	if m.Async && m.Key != "" && (m.Phase == marker.Start || m.Phase == marker.End) {
		route = from.proc.digest.withText(m.Name).withText(m.Key)
	}
	start, end := m.Start, max(m.Start, m.End)
	switch m.Phase {
	case marker.Instant, marker.Start:
		end = start
	case marker.End:
		start, end = m.End, m.End
	}
	self := spanRef{m.Trace, m.ID}
	if !self.trace.IsValid() {
		self.trace = route.transitID()
	}
	if !self.id.IsValid() {
		self.id = route.withText(m.Name).withInt(start).withInt(e.seq).spanID()
	}
	identify(span, self, m.Parent)
	span.SetName(validText(m.Name))
	span.SetKind(ptrace.SpanKindInternal)
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(end))

	e.attrs = appendMarkerAttributes(e.attrs[:0], m, from)
	attrconv.Put(span.Attributes(), AppendPortable(e.attrs[:0], e.attrs))
	for _, link := range m.Links {
		if !link.Trace.IsValid() {
			link.Trace = route.transitID()
		}
		addLink(span, spanRef{link.Trace, link.ID}, AppendPortable(nil, link.Attributes))
	}
}

// appendMarkerAttributes puts the convention's attributes last, where no field
// can replace them.
func appendMarkerAttributes(dst []attribute.KeyValue, m *marker.Marker, from origin) []attribute.KeyValue {
	dst = append(dst, m.Fields...)
	dst = append(dst, attribute.String(marker.KeyPhase, m.Phase.String()))
	dst = appendText(dst, marker.KeyPair, m.Key)
	if m.Async != (m.Key != "") {
		dst = append(dst, attribute.Bool(marker.KeyAsync, m.Async))
	}
	if m.Trace.IsValid() && !m.Parent.IsValid() {
		dst = append(dst, attribute.Bool(marker.KeyRoot, true))
	}
	dst = appendText(dst, marker.KeyCategory, m.Category)
	dst = appendText(dst, marker.KeySubcategory, m.Subcategory)
	if m.Schema != nil {
		dst = appendText(dst, marker.KeyType, m.Schema.Type)
	}
	dst = appendText(dst, marker.KeyWindow, m.Window)
	dst = appendText(dst, marker.KeyStack, m.Stack)
	return from.appendThread(dst, m.Thread.ID)
}

// Len returns the number of markers added since the last Take.
func (e *Encoder) Len() int { return e.count }

// Take returns the markers added since the last Take.
func (e *Encoder) Take() ptrace.Traces {
	e.count = 0
	if e.catalog.size > maxCatalogSize {
		e.catalog = newCatalog(nil)
	}
	return e.out.take()
}
