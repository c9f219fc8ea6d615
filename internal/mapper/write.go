package mapper

import (
	"cmp"
	"slices"
	"strconv"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/attrconv"
	"github.com/spanmark/spanmark/marker"
)

const (
	// A batch is sent once it passes maxBatchSize, and a span holds events up to
	// maxEventsSize. Together they stay under the 4 MiB that gRPC servers take.
	maxBatchSize  = 1 << 20
	maxEventsSize = 2 << 20
	// spanSize is about what a span or an event takes as OTLP, besides its content.
	spanSize = 200

	// minLength is the least length of a span with a time that no marker gave.
	minLength = 1000

	sampled = uint32(trace.FlagsSampled)
)

// times returns the record's times, with the first or last known on the lane
// in place of one that it lacks.
func (l *lane) times(r *record) (start, end int64) {
	switch {
	case r.start == dawn:
		return max(min(l.first, r.end-minLength), min(r.end, 0)), r.end
	case r.end == forever:
		return r.start, max(l.proc.last, l.last, r.start+minLength)
	}
	return r.start, r.end
}

// write writes a placed interval of a lane, with its events.
func (e *engine) write(r *record, l *lane) {
	if e.out.err != nil || e.out.press != nil && e.stamp(r, l) {
		return
	}
	events := e.events[:0]
	for event := range r.events {
		events = append(events, event)
	}
	slices.SortFunc(events, outerFirst)
	first := events[:eventsThatFit(events)]
	var span ptrace.Span
	switch {
	case !r.is(synthetic):
		span = e.writeInterval(r, l)
	case r.is(root):
		span = e.writeSynthetic(l, l.rootName(), r.start, r.end)
	default:
		span = e.writeCarrier(l, first)
	}
	self := spanRef{e.traces[r.trace], r.id()}
	identify(span, self, r.parentID(l))
	if e.written != nil && !r.is(synthetic) {
		if e.written(r.seq, self.id); r.ties.arrived != r.seq {
			e.written(r.ties.arrived, self.id)
		}
	}
	e.writeEvents(span, l.proc, first)
	for rest := events[len(first):]; len(rest) > 0; {
		some := rest[:eventsThatFit(rest)]
		rest = rest[len(some):]
		carrier := e.writeCarrier(l, some)
		identify(carrier, spanRef{self.trace, digest(0).withSpan(self.id).withSpan(some[0].id()).spanID()}, self.id)
		e.writeEvents(carrier, l.proc, some)
	}
	clear(events)
	e.events = events
}

func identify(span ptrace.Span, self spanRef, parent trace.SpanID) {
	span.SetTraceID(pcommon.TraceID(self.trace))
	span.SetSpanID(pcommon.SpanID(self.id))
	span.SetParentSpanID(pcommon.SpanID(parent))
	span.SetFlags(sampled)
}

// eventsThatFit returns how many of the events one span takes.
func eventsThatFit(events []*record) int {
	size := 0
	for i, r := range events {
		if size += spanSize + r.content.size; size > maxEventsSize && i > 0 {
			return i
		}
	}
	return len(events)
}

func (e *engine) writeInterval(r *record, l *lane) ptrace.Span {
	e.stats.Spans++
	span := e.out.spans(l.proc, r.content.shape.scope).AppendEmpty()
	e.out.size += spanSize + r.content.size
	e.describe(span, r, l)
	e.writeRare(span, r)
	return span
}

// describe gives a span an interval's times and content.
func (e *engine) describe(span ptrace.Span, r *record, l *lane) {
	c := r.content
	span.SetName(c.name)
	span.SetKind(c.kind)
	span.Status().SetCode(c.status)
	span.Status().SetMessage(c.statusMessage)
	start, end := l.times(r)
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(end))

	e.decoded = appendAttributes(e.decoded[:0], c, l)
	switch {
	case r.start == dawn:
		e.decoded = append(e.decoded, attribute.Bool(marker.KeyStartUnknown, true))
	case r.end == forever:
		e.decoded = append(e.decoded, attribute.Bool(marker.KeyUnfinished, true))
	}
	attrconv.Put(span.Attributes(), e.decoded)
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

// writeCarrier writes a span that covers the events, which are sorted. It has
// their name if they have only one.
func (e *engine) writeCarrier(l *lane, events []*record) ptrace.Span {
	name := events[0].content.name
	if slices.ContainsFunc(events, func(r *record) bool { return r.content.name != name }) {
		name = "instants"
	}
	return e.writeSynthetic(l, name, events[0].start, events[len(events)-1].start)
}

func (e *engine) writeSynthetic(l *lane, name string, start, end int64) ptrace.Span {
	e.stats.Synthetic++
	span := e.out.spans(l.proc, e.untyped).AppendEmpty()
	e.out.size += spanSize + len(name)
	span.SetName(name)
	span.SetKind(ptrace.SpanKindInternal)
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(max(end, start+minLength)))
	e.decoded = append(l.appendThread(e.decoded[:0], l.thread), attribute.Bool(marker.KeySynthetic, true))
	attrconv.Put(span.Attributes(), e.decoded)
	return span
}

// writeEvents finishes a span of the batch, and sends the batch if it is full.
func (e *engine) writeEvents(span ptrace.Span, p *process, events []*record) {
	for _, r := range events {
		e.writeEvent(span, r)
		if e.written != nil {
			e.written(r.seq, trace.SpanID(span.SpanID()))
		}
		e.stats.Events++
		e.release(r)
		e.out.size += spanSize + r.content.size
		// A scope without spans brings the event's schema along.
		if s := r.content.shape.scope; s.schema != nil {
			e.out.spans(p, s)
		}
	}
	if e.out.size >= maxBatchSize {
		e.out.send()
	}
}

func (e *engine) writeEvent(span ptrace.Span, r *record) {
	event := span.Events().AppendEmpty()
	event.SetName(r.content.name)
	event.SetTimestamp(pcommon.Timestamp(r.start))
	e.decoded = appendEventAttributes(e.decoded[:0], r)
	attrconv.Put(event.Attributes(), e.decoded)
	e.writeRare(span, r)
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

// writeRare gives a span the links of a marker, and the extras of a marker span.
func (e *engine) writeRare(span ptrace.Span, r *record) {
	if r.ties == nil || r.ties.rare == nil {
		return
	}
	e.out.size += r.ties.size
	for _, link := range r.ties.rare.links {
		to, ok := e.resolve(spanRef{link.Trace, link.ID})
		if !ok {
			e.stats.DeadLinks++
			continue
		}
		writeLink(span, to, link.Attributes)
	}
	for _, extra := range r.ties.rare.extras {
		addExtras(span, extra, r.phase != marker.Instant)
	}
}

func writeLink(span ptrace.Span, to spanRef, attrs []attribute.KeyValue) {
	link := span.Links().AppendEmpty()
	link.SetTraceID(pcommon.TraceID(to.trace))
	link.SetSpanID(pcommon.SpanID(to.id))
	attrconv.Put(link.Attributes(), attrs)
}

// resolve returns the span that a link leads to.
func (e *engine) resolve(to spanRef) (spanRef, bool) {
	switch r := e.named(to); {
	case r == nil || !r.is(placed):
		return to, to.trace.IsValid()
	case r.phase == marker.Instant:
		return spanRef{e.traces[r.trace], r.parent.id()}, true
	default:
		return spanRef{e.traces[r.trace], r.id()}, true
	}
}
