package sdkspan

import (
	"bytes"
	"slices"

	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
)

// The SDK calls an ended span read-only, but hands out its own lists of attributes, events
// and links, and exports what a processor changes in them. Processors that redact do so.

// An Editor finds what has been changed in the lists of a view, and writes it to a record.
// It keeps its memory between calls.
type Editor struct {
	// Filter hides values in what was changed, and Depth limits how they nest.
	Filter *redact.Filter
	Depth  int

	encoded []byte
}

// An item names a member of one of a span's lists.
type item struct {
	list  wire.Tag
	index int
}

// An edit is a member as it was encoded and as it is now.
type edit struct{ before, after []byte }

// itemCounter numbers the members of each list as a span's fields go by.
type itemCounter [wire.SpanLink>>3 + 1]int

// next reports false for a field that is in no list.
func (c *itemCounter) next(tag wire.Tag) (item, bool) {
	if tag != wire.SpanAttribute && tag != wire.SpanEvent && tag != wire.SpanLink {
		return item{}, false
	}
	c[tag>>3]++
	return item{tag, c[tag>>3] - 1}, true
}

// Apply returns a copy of a settled record with the edits of a view of it, or nil if there
// are none. A view that has a message may be an earlier one. A member that was replaced since then stays.
func (e *Editor) Apply(v *View, s record.Span) record.Span {
	shown := v.Message
	if shown == nil {
		shown = s.Message()
	}
	edits := e.find(v, shown)
	if edits == nil {
		return nil
	}
	edited := slices.Clone(s.Head())
	var counter itemCounter
	for f := range wire.Fields(s.Fields()) {
		member, _ := counter.next(f.Tag)
		if change, isEdited := edits[member]; isEdited && bytes.Equal(change.before, f.Whole) {
			f.Whole = change.after
		}
		edited = append(edited, f.Whole...)
	}
	return edited
}

// HasEdits reports whether [Editor.Apply] would find any in a view that has a message.
func (e *Editor) HasEdits(v *View) bool { return e.find(v, v.Message) != nil }

// find compares a view with the message that it was made to show.
func (e *Editor) find(v *View, shown []byte) (edits map[item]edit) {
	if !v.hasLentLists.Load() {
		return nil
	}
	span := v.decoded()
	hasSameAttributes := v.hasSameAttributes()
	if extras := span.Extras(); hasSameAttributes && len(extras.Events)+len(extras.Links) == 0 {
		return nil
	}
	var counter itemCounter
	for rest := shown; len(rest) > 0; {
		tag, _, end := wire.Next(rest)
		before := rest[:end]
		rest = rest[end:]
		member, isListed := counter.next(tag)
		if !isListed || tag == wire.SpanAttribute && hasSameAttributes {
			continue
		}
		e.encoded = e.encode(e.encoded[:0], span, member, nil)
		if bytes.Equal(e.encoded, before) {
			continue
		}
		if edits == nil {
			edits = map[item]edit{}
		}
		edits[member] = edit{before, e.encode(nil, span, member, e.Filter)}
	}
	return edits
}

func (e *Editor) encode(dst []byte, span *wire.Span, member item, filter *redact.Filter) []byte {
	switch member.list {
	case wire.SpanAttribute:
		attrs := filter.Attributes(span.Attributes[member.index:][:1])
		return wire.AppendAttribute(dst, member.list, &attrs[0], wire.ValueLimits{Length: -1, Depth: e.Depth})
	case wire.SpanEvent:
		event := &span.Extras().Events[member.index]
		limits := wire.ListLimits{Count: -1, Depth: e.Depth, Dropped: event.DroppedAttributeCount}
		return wire.AppendEvent(dst, event.Name, event.Time.UnixNano(), filter.Attributes(event.Attributes), limits)
	default:
		link := &span.Extras().Links[member.index]
		limits := wire.ListLimits{Count: -1, Depth: e.Depth, Dropped: link.DroppedAttributeCount}
		attrs := filter.Attributes(link.Attributes)
		return wire.AppendLink(dst, trace.Link{SpanContext: link.SpanContext, Attributes: attrs}, limits)
	}
}
