package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// An encoding is the fields of a span that its content and its group decide.
type encoding struct {
	content *content
	group   *nestGroup
	fields  []byte
}

// encodeInterval adds an interval to the span that beginSpan began.
func (e *engine) encodeInterval(n *node, g *nestGroup) {
	s := &e.out.span
	s.Scope, s.Synthetic = n.content.shape.outputScope.Encoded, false
	s.Markers = append(s.Markers, n.number)
	if n.relations != nil && n.relations.firstNumber != n.number {
		s.Markers = append(s.Markers, n.relations.firstNumber)
	}

	start, end := g.timesOf(n)
	s.Fields = wire.AppendTimes(s.Fields, start, end)
	switch {
	case n.start == unknownStart:
		s.Fields = appendContent(s.Fields, n.content, g, marker.KeyStartUnknown)
	case n.end == unknownEnd:
		s.Fields = appendContent(s.Fields, n.content, g, marker.KeyUnfinished)
	case e.isFile:
		s.Fields = append(s.Fields, sharedEncoding(n.content, g)...)
	default:
		s.Fields = appendContent(s.Fields, n.content, g, "")
	}

	rare := n.rare()
	if rare == nil {
		return
	}
	s.Fields = e.appendLinksAndExtras(s.Fields, rare)
	if rare.extras.TraceState != "" {
		s.Fields = wire.AppendText(s.Fields, wire.SpanTraceState, rare.extras.TraceState)
	}
	s.Fields = wire.AppendCount(s.Fields, wire.SpanDroppedAttributes, rare.extras.DroppedAttributes)
	s.Fields = wire.AppendCount(s.Fields, wire.SpanDroppedEvents, rare.extras.DroppedEvents)
	s.Fields = wire.AppendCount(s.Fields, wire.SpanDroppedLinks, rare.extras.DroppedLinks)
}

// sharedEncoding is appendContent for a file. A function trace has millions of
// calls that share their content, and so differ only in their ids and times.
func sharedEncoding(c *content, g *nestGroup) []byte {
	last := &c.shape.lastEncoding
	if last.content != c || last.group != g {
		*last = encoding{c, g, appendContent(last.fields[:0], c, g, "")}
	}
	return last.fields
}

// appendContent appends the fields of a span that a marker's content decides. The
// span gets flag as an attribute, unless that is empty.
func appendContent(span []byte, c *content, g *nestGroup, flag string) []byte {
	span = AppendSpanHead(span, c.Name, c.Kind)
	if flag == "" {
		span = appendAttributes(span, wire.SpanAttribute, c, g)
	} else {
		span = appendAttributes(span, wire.SpanAttribute, c, g, attribute.Bool(flag, true))
	}
	return wire.AppendOTLPStatus(span, c.Status, c.StatusMessage)
}

// AppendSpanHead appends the name, kind and flags of a span that markers make.
func AppendSpanHead(span []byte, name string, kind tracepb.Span_SpanKind) []byte {
	span = wire.AppendText(span, wire.SpanName, name)
	span = wire.AppendKind(span, kind)
	return wire.AppendSpanFlags(span, uint32(trace.FlagsSampled))
}

// appendAttributes appends those of a marker's span or event, with a tag, and then more.
func appendAttributes(b []byte, tag wire.Tag, c *content, g *nestGroup, more ...attribute.KeyValue) []byte {
	labels := &c.shape.plan.Labels
	d := g.describe()
	d.Category, d.Subcategory, d.Type = labels.Category, labels.Subcategory, labels.Type
	d.Window, d.Stack = c.Window, c.Stack

	// The fields of most markers need not be unpacked.
	if len(more) == 0 {
		var room [6]attribute.KeyValue
		described := wire.AppendAttributes(b, tag, d.AppendBeforeFields(room[:0]), wire.NoLimits)
		if withFields, ok := c.appendEncodedFields(described, tag); ok {
			return wire.AppendAttributes(withFields, tag, d.AppendAfterFields(room[:0]), wire.NoLimits)
		}
	}
	var room [16]attribute.KeyValue
	all := d.AppendAfterFields(c.appendFields(d.AppendBeforeFields(room[:0])))
	return wire.AppendAttributes(b, tag, fields.LastOfEachKey(append(all, more...)), wire.NoLimits)
}

// describe returns a description that has only the group's thread.
func (g *nestGroup) describe() fields.Description {
	return fields.Description{Thread: marker.Thread{ID: g.threadID, Name: g.name}, HasThreadID: g.showsID}
}

func (e *engine) encodeCarrier(g *nestGroup, events []*node) {
	e.encodeSynthetic(g, carrierName(events), events[0].start, events[len(events)-1].start)
}

// encodeSynthetic makes the span that beginSpan began a synthetic one.
func (e *engine) encodeSynthetic(g *nestGroup, name string, start, end int64) {
	s := &e.out.span
	s.Scope, s.Synthetic = untyped.Encoded, true
	d := g.describe()
	attrs := append(d.Append(nil, nil), attribute.Bool(marker.KeySynthetic, true))
	s.Fields = wire.AppendTimes(s.Fields, start, max(end, start+MinLength))
	s.Fields = AppendSpanHead(s.Fields, name, tracepb.Span_SPAN_KIND_INTERNAL)
	s.Fields = wire.AppendAttributes(s.Fields, wire.SpanAttribute, attrs, wire.NoLimits)
}

// encodeEvent adds an instant to the fields of a span. The span also gets the
// instant's links.
func (e *engine) encodeEvent(span *Encoded, instant *node) {
	c := instant.content
	var status []attribute.KeyValue
	if c.Status == tracepb.Status_STATUS_CODE_ERROR {
		// An event has no status. The specification has these attributes for such cases.
		status = append(status, attribute.String("otel.status_code", "ERROR"))
		status = fields.AppendText(status, "otel.status_description", c.StatusMessage)
	}
	b, start := wire.Open(span.Fields, wire.SpanEvent)
	b = wire.AppendUint(b, wire.EventTime, uint64(instant.start))
	b = wire.AppendText(b, wire.EventName, c.Name)
	b = appendAttributes(b, wire.EventAttribute, c, instant.relations.group, status...)
	span.Fields = wire.Close(b, start)
	if rare := instant.rare(); rare != nil {
		span.Fields = e.appendLinksAndExtras(span.Fields, rare)
	}

	span.Markers = append(span.Markers, instant.number)
	span.Events++
	// A search of the last few is enough, since a scope may be listed twice.
	const lookBack = 8
	listed := span.EventScopes[max(len(span.EventScopes)-lookBack, 0):]
	if scope := c.shape.outputScope; scope.Schema != nil && !slices.Contains(listed, scope.Encoded) {
		span.EventScopes = append(span.EventScopes, scope.Encoded)
	}
}

func (e *engine) appendLinksAndExtras(span []byte, rare *rareRelations) []byte {
	for _, link := range rare.links {
		if to, ok := e.resolveLink(link); ok {
			span = wire.AppendLinkByID(span, to.trace, to.id, link.Attributes)
		} else {
			e.stats.DeadLinks++
		}
	}
	return append(span, rare.extras.EventsAndLinks...)
}
