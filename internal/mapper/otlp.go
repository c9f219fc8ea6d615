package mapper

import (
	"math"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/marker"
)

func refOf(span ptrace.Span) spanRef {
	return spanRef{trace.TraceID(span.TraceID()), trace.SpanID(span.SpanID())}
}

// phaseOf returns the phase of a marker span. A span that has the attribute
// but is no marker is malformed.
func phaseOf(span ptrace.Span) (phase marker.Phase, isMarker, malformed bool) {
	v, ok := span.Attributes().Get(marker.KeyPhase)
	if !ok {
		return 0, false, false
	}
	phase, ok = marker.ParsePhase(v.Str())
	start, end := span.StartTimestamp(), span.EndTimestamp()
	switch phase {
	case marker.Instant, marker.Start:
		end = start
	case marker.End:
		start = end
	}
	ok = ok && start <= end && end > 0 && end < math.MaxInt64-minLength
	return phase, ok, !ok
}

// decode reads a marker span into m, reusing its fields, and completes src.
// An attribute of the wrong type for its meaning stays a field.
func decode(m *marker.Marker, src *source, span ptrace.Span, phase marker.Phase) {
	*m = marker.Marker{
		Name: span.Name(), Phase: phase, Fields: m.Fields[:0],
		Start: int64(span.StartTimestamp()), End: int64(span.EndTimestamp()),
		Parent: trace.SpanID(span.ParentSpanID()), ID: trace.SpanID(span.SpanID()),
	}
	*src = source{origin: origin{proc: src.proc}, scope: src.scope, span: span, spanned: true}
	if src.scope.schema != nil {
		src.markerType = src.scope.schema.Type
	}
	var saysAsync, isRoot bool
	for key, v := range span.Attributes().All() {
		isText := v.Type() == pcommon.ValueTypeStr
		switch {
		case key == marker.KeyPhase:
		case key == marker.KeyPair:
			m.Key = v.AsString()
		case key == marker.KeyAsync && v.Type() == pcommon.ValueTypeBool:
			m.Async, saysAsync = v.Bool(), true
		case key == marker.KeyRoot && v.Type() == pcommon.ValueTypeBool:
			isRoot = v.Bool()
		case key == marker.KeyThreadID && v.Type() == pcommon.ValueTypeInt:
			m.Thread.ID, src.hasThread = v.Int(), true
		case key == marker.KeyCategory && isText:
			m.Category = v.Str()
		case key == marker.KeySubcategory && isText:
			m.Subcategory = v.Str()
		case key == marker.KeyType && isText:
			src.markerType = v.Str()
		case key == marker.KeyWindow && isText:
			m.Window = v.Str()
		case key == marker.KeyStack && isText:
			m.Stack = v.Str()
		case key == marker.KeyThreadName && isText:
			src.threadName = v.Str()
		default:
			if key == marker.KeyThreadID {
				m.Thread.ID = int64(digest(0).withText(v.AsString()))
			}
			m.Fields = append(m.Fields, attribute.KeyValue{Key: attribute.Key(key), Value: attrconv.Value(v)})
		}
	}
	if !saysAsync {
		m.Async = m.Key != ""
	}
	if m.Thread.ID == 0 && !src.hasThread && src.threadName != "" {
		m.Thread.ID = int64(digest(0).withText(src.threadName))
	}
	switch id := trace.TraceID(span.TraceID()); {
	case inTransit(id):
	case isRoot || m.Parent.IsValid():
		m.Trace = id
	default:
		src.preferred = id
	}
	// A link to another marker has to wait for that marker's trace.
	for _, link := range span.Links().All() {
		if inTransit(trace.TraceID(link.TraceID())) {
			m.Links = append(m.Links, marker.Link{ID: trace.SpanID(link.SpanID()), Attributes: attrconv.Append(nil, link.Attributes())})
		}
	}
}

// extrasOf copies what a marker span has that a marker has no place for.
func extrasOf(span ptrace.Span) (ptrace.Span, bool) {
	dropped := span.DroppedAttributesCount() | span.DroppedEventsCount() | span.DroppedLinksCount()
	if span.Events().Len() == 0 && span.Links().Len() == 0 && dropped == 0 && span.TraceState().AsRaw() == "" {
		return ptrace.Span{}, false
	}
	extra := ptrace.NewSpan()
	addExtras(extra, span, true)
	return extra, true
}

// addExtras adds a span's events and links to dst and, if dst stands for that
// span, its trace state and its counts of what the sender dropped.
func addExtras(dst, extra ptrace.Span, same bool) {
	for _, event := range extra.Events().All() {
		event.CopyTo(dst.Events().AppendEmpty())
	}
	for _, link := range extra.Links().All() {
		if !inTransit(trace.TraceID(link.TraceID())) {
			link.CopyTo(dst.Links().AppendEmpty())
		}
	}
	if !same {
		return
	}
	if dst.TraceState().AsRaw() == "" {
		extra.TraceState().CopyTo(dst.TraceState())
	}
	dst.SetDroppedAttributesCount(dst.DroppedAttributesCount() + extra.DroppedAttributesCount())
	dst.SetDroppedEventsCount(dst.DroppedEventsCount() + extra.DroppedEventsCount())
	dst.SetDroppedLinksCount(dst.DroppedLinksCount() + extra.DroppedLinksCount())
}

// An incoming is a marker span that is ready to be held.
type incoming struct {
	arrival
	// identity is what a repeat of the span is known by, or zero.
	identity digest
}

// appendMarkers prepares the marker spans of td.
func (e *engine) appendMarkers(dst []incoming, td ptrace.Traces) (markers []incoming, malformed int64) {
	m := marker.Marker{}
	for _, rs := range td.ResourceSpans().All() {
		var src source
		for _, ss := range rs.ScopeSpans().All() {
			src.scope = nil
			for _, span := range ss.Spans().All() {
				phase, isMarker, bad := phaseOf(span)
				if malformed += int64(boolByte(bad)); !isMarker {
					continue
				}
				before := e.size
				if src.proc == nil {
					src.proc = e.resource(rs.Resource(), rs.SchemaUrl())
				}
				if src.scope == nil {
					src.scope = e.incomingScope(ss)
				}
				decode(&m, &src, span, phase)
				src.extraSize = e.size - before + len(src.threadName)
				dst = append(dst, incoming{})
				in := &dst[len(dst)-1]
				if ref := refOf(span); ref.id.IsValid() {
					in.identity = digest(phase).withTrace(ref.trace).withSpan(ref.id)
				}
				e.prepare(&in.arrival, &m, &src)
				in.verdict.redactions = slices.Clone(in.verdict.redactions)
			}
		}
	}
	return dst, malformed
}

// holdNew holds marker spans, but for repeats and those that are already events.
func (e *engine) holdNew(markers []incoming) {
	for i := range markers {
		e.seen.prefetch(markers[i].identity)
	}
	for i := range markers {
		m := &markers[i]
		switch isNew := m.identity == 0 || e.seen.add(m.identity); {
		case m.is(done):
			e.countPhase(m.phase)
			e.count(m.verdict)
		case isNew:
			m.flags &^= unheld
			e.hold(&m.arrival)
		default:
			e.stats.Repeats++
		}
	}
}

// ordinarySpans returns a copy of td without its marker spans.
func ordinarySpans(td ptrace.Traces) ptrace.Traces {
	out := ptrace.NewTraces()
	for _, rs := range td.ResourceSpans().All() {
		var outResource ptrace.ResourceSpans
		for _, ss := range rs.ScopeSpans().All() {
			var outScope ptrace.ScopeSpans
			open := func() {
				if outResource == (ptrace.ResourceSpans{}) {
					outResource = out.ResourceSpans().AppendEmpty()
					rs.Resource().CopyTo(outResource.Resource())
					outResource.SetSchemaUrl(rs.SchemaUrl())
				}
				if outScope == (ptrace.ScopeSpans{}) {
					outScope = (&scope{scope: ss.Scope(), schemaURL: ss.SchemaUrl()}).appendTo(outResource)
				}
			}
			if ss.Spans().Len() == 0 {
				open() // It may bring the schema of another span's events.
			}
			for _, span := range ss.Spans().All() {
				if _, isMarker, _ := phaseOf(span); !isMarker {
					open()
					span.CopyTo(outScope.Spans().AppendEmpty())
				}
			}
		}
	}
	return out
}
