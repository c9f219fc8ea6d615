package mapper

import (
	"cmp"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/marker"
)

// A Batch is spans that have been decided, still in the form in which their
// markers were held. That is smaller than pdata, and a consumer that changes
// what it is given cannot spoil it for a retry.
type Batch struct {
	// Spans and Events count what markers became.
	Spans, Events int64
	// Bytes estimates the memory of a Stream's batch, as [Load] does.
	Bytes int64

	pieces []piece
	// events are those of each piece in turn.
	events []*record
}

// A piece is one span of a batch.
type piece struct {
	// record is nil for a carrier.
	record     *record
	lane       *lane
	self       spanRef
	parent     trace.SpanID
	start, end int64
	events     int32
}

// Traces returns the batch as pdata, anew each time. It counts as a use of the
// Stream that made the batch, and so is not safe beside another.
func (b *Batch) Traces() ptrace.Traces {
	var out renderer
	events := b.events
	for i := range b.pieces {
		p := &b.pieces[i]
		out.piece(p, events[:p.events])
		events = events[p.events:]
	}
	return out.take()
}

// A renderer makes pdata of records.
type renderer struct {
	grouper
	attrs []attribute.KeyValue // Scratch space.
}

func (o *renderer) piece(p *piece, events []*record) {
	var span ptrace.Span
	switch r := p.record; {
	case r == nil:
		span = o.synthetic(p.lane, carrierName(events), events[0].start, events[len(events)-1].start)
	case r.is(synthetic):
		span = o.synthetic(p.lane, p.lane.rootName(), p.start, p.end)
	default:
		span = o.interval(p)
		addRare(span, r, r.links())
	}
	identify(span, p.self, p.parent)
	for _, r := range events {
		o.event(span, r, r.links())
		// A scope without spans brings the event's schema along.
		if s := r.content.shape.scope; s.schema != nil {
			o.spans(p.lane.proc, s)
		}
	}
}

func identify(span ptrace.Span, self spanRef, parent trace.SpanID) {
	span.SetTraceID(pcommon.TraceID(self.trace))
	span.SetSpanID(pcommon.SpanID(self.id))
	span.SetParentSpanID(pcommon.SpanID(parent))
	span.SetFlags(uint32(trace.FlagsSampled))
}

func (o *renderer) interval(p *piece) ptrace.Span {
	r, c := p.record, p.record.content
	span := o.spans(p.lane.proc, c.shape.scope).AppendEmpty()
	span.SetName(c.name)
	span.SetKind(c.kind)
	span.Status().SetCode(c.status)
	span.Status().SetMessage(c.statusMessage)
	span.SetStartTimestamp(pcommon.Timestamp(p.start))
	span.SetEndTimestamp(pcommon.Timestamp(p.end))

	o.attrs = appendAttributes(o.attrs[:0], c, p.lane)
	switch {
	case r.start == dawn:
		o.attrs = append(o.attrs, attribute.Bool(marker.KeyStartUnknown, true))
	case r.end == forever:
		o.attrs = append(o.attrs, attribute.Bool(marker.KeyUnfinished, true))
	}
	attrconv.Put(span.Attributes(), o.attrs)
	return span
}

// appendAttributes appends those of a marker's span or event.
func appendAttributes(dst []attribute.KeyValue, c *content, l *lane) []attribute.KeyValue {
	dst = appendText(dst, marker.KeyCategory, c.shape.category)
	dst = appendText(dst, marker.KeySubcategory, c.shape.subcategory)
	dst = appendText(dst, marker.KeyType, c.shape.markerType)
	dst = appendText(dst, marker.KeyWindow, c.window)
	dst = l.appendThread(dst, l.thread)
	dst = c.appendFields(dst)
	return appendText(dst, marker.KeyStack, c.stack)
}

func (o origin) appendThread(dst []attribute.KeyValue, id int64) []attribute.KeyValue {
	if o.hasThread {
		dst = append(dst, attribute.Int64(marker.KeyThreadID, id))
	}
	return appendText(dst, marker.KeyThreadName, o.threadName)
}

func appendText(dst []attribute.KeyValue, key, text string) []attribute.KeyValue {
	if text == "" {
		return dst
	}
	return append(dst, attribute.String(key, text))
}

func (l *lane) rootName() string {
	if l.threadName == "" && l.hasThread {
		return "thread " + strconv.FormatInt(l.thread, 10)
	}
	return cmp.Or(l.threadName, "process")
}

// carrierName returns the events' name, if they have only one.
func carrierName(events []*record) string {
	name := events[0].content.name
	if slices.ContainsFunc(events, func(r *record) bool { return r.content.name != name }) {
		return "instants"
	}
	return name
}

func (o *renderer) synthetic(l *lane, name string, start, end int64) ptrace.Span {
	span := o.spans(l.proc, untyped).AppendEmpty()
	span.SetName(name)
	span.SetKind(ptrace.SpanKindInternal)
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(max(end, start+minLength)))
	o.attrs = append(l.appendThread(o.attrs[:0], l.thread), attribute.Bool(marker.KeySynthetic, true))
	attrconv.Put(span.Attributes(), o.attrs)
	return span
}

func (o *renderer) event(span ptrace.Span, r *record, links []marker.Link) {
	event := span.Events().AppendEmpty()
	event.SetName(r.content.name)
	event.SetTimestamp(pcommon.Timestamp(r.start))
	o.attrs = appendEventAttributes(o.attrs[:0], r)
	attrconv.Put(event.Attributes(), o.attrs)
	addRare(span, r, links)
}

// appendEventAttributes gives an instant's error, which an event has no place
// for, in the form that the specification has for such cases.
func appendEventAttributes(dst []attribute.KeyValue, r *record) []attribute.KeyValue {
	dst = appendAttributes(dst, r.content, r.ties.lane)
	if r.content.status == ptrace.StatusCodeError {
		dst = appendText(append(dst, attribute.String("otel.status_code", "ERROR")), "otel.status_description", r.content.statusMessage)
	}
	return dst
}

// addRare gives a span a marker's links, once resolved, and the extras of a marker span.
func addRare(span ptrace.Span, r *record, links []marker.Link) {
	if r.ties == nil || r.ties.rare == nil {
		return
	}
	for _, link := range links {
		addLink(span, spanRef{link.Trace, link.ID}, link.Attributes)
	}
	for _, extra := range r.ties.rare.extras {
		addExtras(span, extra, r.phase != marker.Instant)
	}
}

func addLink(span ptrace.Span, to spanRef, attrs []attribute.KeyValue) {
	link := span.Links().AppendEmpty()
	link.SetTraceID(pcommon.TraceID(to.trace))
	link.SetSpanID(pcommon.SpanID(to.id))
	attrconv.Put(link.Attributes(), attrs)
}
