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
		s.Fields = e.appendContent(s.Fields, n.content, g, marker.KeyStartUnknown)
	case n.end == unknownEnd:
		s.Fields = e.appendContent(s.Fields, n.content, g, marker.KeyUnfinished)
	case e.isFile:
		s.Fields = append(s.Fields, e.sharedEncoding(n.content, g)...)
	default:
		s.Fields = e.appendContent(s.Fields, n.content, g, "")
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
func (e *engine) sharedEncoding(c *content, g *nestGroup) []byte {
	last := &c.shape.lastEncoding
	if last.content != c || last.group != g {
		*last = encoding{c, g, e.appendContent(last.fields[:0], c, g, "")}
	}
	return last.fields
}

// appendContent appends the fields of a span that a marker's content decides. The
// span gets flag as an attribute, unless that is empty.
func (e *engine) appendContent(span []byte, c *content, g *nestGroup, flag string) []byte {
	attrs := e.attributesOf(c, g)
	if flag != "" {
		attrs = append(attrs, attribute.Bool(flag, true))
	}
	span = AppendSpanHead(span, c.Name, c.Kind)
	span = wire.AppendAttributes(span, wire.SpanAttribute, fields.LastOfEachKey(attrs), wire.NoLimits)
	return wire.AppendOTLPStatus(span, c.Status, c.StatusMessage)
}

// AppendSpanHead appends the name, kind and flags of a span that markers make.
func AppendSpanHead(span []byte, name string, kind tracepb.Span_SpanKind) []byte {
	span = wire.AppendText(span, wire.SpanName, name)
	span = wire.AppendKind(span, kind)
	return wire.AppendSpanFlags(span, uint32(trace.FlagsSampled))
}

// attributesOf returns those of a marker's span or event, valid until the next call.
func (e *engine) attributesOf(c *content, g *nestGroup) []attribute.KeyValue {
	labels := &c.shape.plan.Labels
	d := g.describe()
	d.Category, d.Subcategory, d.Type = labels.Category, labels.Subcategory, labels.Type
	d.Window, d.Stack = c.Window, c.Stack
	e.unpacked = c.appendFields(e.unpacked[:0])
	e.attributes = d.Append(e.attributes[:0], e.unpacked)
	return e.attributes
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
	e.attributes = append(d.Append(e.attributes[:0], nil), attribute.Bool(marker.KeySynthetic, true))
	s.Fields = wire.AppendTimes(s.Fields, start, max(end, start+MinLength))
	s.Fields = AppendSpanHead(s.Fields, name, tracepb.Span_SPAN_KIND_INTERNAL)
	s.Fields = wire.AppendAttributes(s.Fields, wire.SpanAttribute, e.attributes, wire.NoLimits)
}

// encodeEvent adds an instant to the fields of a span. The span also gets the
// instant's links.
func (e *engine) encodeEvent(span *Encoded, instant *node) {
	c := instant.content
	attrs := e.attributesOf(c, instant.relations.group)
	if c.Status == tracepb.Status_STATUS_CODE_ERROR {
		// An event has no status. The specification has these attributes for such cases.
		attrs = append(attrs, attribute.String("otel.status_code", "ERROR"))
		attrs = fields.AppendText(attrs, "otel.status_description", c.StatusMessage)
	}
	noLimits := wire.ListLimits{Count: -1, Depth: -1}
	span.Fields = wire.AppendEvent(span.Fields, c.Name, instant.start, fields.LastOfEachKey(attrs), noLimits)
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
