package sdkspan

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// Lists are the parts of a span that a processor can edit in place, though the SDK
// calls the span read-only. Processors that redact do so, and the SDK exports the edit.
type Lists struct {
	attributes []attribute.KeyValue
	events     []sdktrace.Event
	links      []sdktrace.Link
}

// CopyLists returns the lists as they are now.
func (d *Data) CopyLists() Lists {
	l := Lists{slices.Clone(d.Attributes), slices.Clone(d.Events), slices.Clone(d.Links)}
	for i := range l.events {
		l.events[i].Attributes = slices.Clone(l.events[i].Attributes)
	}
	for i := range l.links {
		l.links[i].Attributes = slices.Clone(l.links[i].Attributes)
	}
	return l
}

// IsEditedSince reports whether the lists differ from a copy of them.
func (d *Data) IsEditedSince(l Lists) bool {
	return !slices.EqualFunc(d.Attributes, l.attributes, sameAttribute) ||
		!slices.EqualFunc(d.Events, l.events, sameEvent) ||
		!slices.EqualFunc(d.Links, l.links, sameLink)
}

// sameAttribute is ==, but that a list with a NaN in it equals itself.
func sameAttribute(a, b attribute.KeyValue) bool {
	if a == b {
		return true
	}
	return a.Key == b.Key && slices.Equal(wire.AppendSizedValue(nil, &a.Value), wire.AppendSizedValue(nil, &b.Value))
}

func sameEvent(a, b sdktrace.Event) bool {
	return a.Name == b.Name && a.Time.Equal(b.Time) && a.DroppedAttributeCount == b.DroppedAttributeCount &&
		slices.EqualFunc(a.Attributes, b.Attributes, sameAttribute)
}

func sameLink(a, b sdktrace.Link) bool {
	return a.SpanContext.Equal(b.SpanContext) && a.DroppedAttributeCount == b.DroppedAttributeCount &&
		slices.EqualFunc(a.Attributes, b.Attributes, sameAttribute)
}

// TakeEdits applies to d the edits of attributes that an earlier view of the span has
// had since a copy of its lists. An attribute that was set anew meanwhile stays.
func (d *Data) TakeEdits(view *Data, before Lists) {
	takeEdits(d.Attributes, before.attributes, view.Attributes)
	for i := range min(len(d.Events), len(view.Events)) {
		takeEdits(d.Events[i].Attributes, before.events[i].Attributes, view.Events[i].Attributes)
	}
	for i := range min(len(d.Links), len(view.Links)) {
		takeEdits(d.Links[i].Attributes, before.links[i].Attributes, view.Links[i].Attributes)
	}
}

func takeEdits(attrs, before, after []attribute.KeyValue) {
	for i := range min(len(attrs), len(before), len(after)) {
		if sameAttribute(attrs[i], before[i]) {
			attrs[i] = after[i]
		}
	}
}

// WithLists returns a copy of a settled record that has d's lists in place of its own.
// Their values are filtered, and limited to a depth.
func (d *Data) WithLists(s record.Span, filter *redact.Filter, depth int) record.Span {
	edited := slices.Clone(s.Head())
	for f := range wire.Fields(s.Fields()) {
		if f.Tag != wire.SpanAttribute && f.Tag != wire.SpanEvent && f.Tag != wire.SpanLink {
			edited = append(edited, f.Whole...)
		}
	}
	values := wire.ValueLimits{Length: -1, Depth: depth}
	edited = wire.AppendAttributes(edited, wire.SpanAttribute, filter.Attributes(d.Attributes), values)
	for _, e := range d.Events {
		limits := wire.ListLimits{Count: -1, Depth: depth, Dropped: e.DroppedAttributeCount}
		edited = wire.AppendEvent(edited, e.Name, e.Time.UnixNano(), filter.Attributes(e.Attributes), limits)
	}
	for _, l := range d.Links {
		limits := wire.ListLimits{Count: -1, Depth: depth, Dropped: l.DroppedAttributeCount}
		link := trace.Link{SpanContext: l.SpanContext, Attributes: filter.Attributes(l.Attributes)}
		edited = wire.AppendLink(edited, link, limits)
	}
	return edited
}
