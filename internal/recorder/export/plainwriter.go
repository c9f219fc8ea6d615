package export

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/internal/recorder/record"
	"github.com/spanmark/spanmark/marker"
)

// A plainWriter writes the spans and events of the shortcut's markers from their records.
type plainWriter struct {
	nesting
	dictionary *record.Dictionary
	origins    *mapper.Origins
	// templates has one for each type that has been seen, by its number.
	templates []*template
	// parts are those of the record at hand, and merged has its fields if it has two sets.
	parts  record.Plain
	merged []byte
}

// A template is what the markers of one type have in common.
type template struct {
	*record.Type
	// isPlain says that each field is one attribute, with a key that no other has.
	isPlain, isAsync bool
	keys             []wire.Key
	scope            string
	// These are encoded, for a marker that has its type's name and category.
	spanHead, eventName, spanLabels, eventLabels []byte
}

func (w *plainWriter) templateOf(m record.Marker) *template {
	number := int(m.TypeNumber())
	if number >= len(w.templates) {
		w.templates = append(w.templates, make([]*template, number+1-len(w.templates))...)
	}
	if w.templates[number] == nil {
		w.templates[number] = w.newTemplate(w.dictionary.Type(m.TypeNumber()))
	}
	return w.templates[number]
}

// maxTemplateBytes bounds what an event takes besides its record's own bytes.
const maxTemplateBytes = 2 << 10

func (w *plainWriter) newTemplate(definition *record.Type) *template {
	if definition == nil || len(definition.Redacted) > 0 || definition.HasAttributes {
		return new(template)
	}
	t := &template{Type: definition, isPlain: true, isAsync: record.IsQueue(definition.Category)}
	t.scope = w.origins.ScopeOf(t.Schema).Encoded
	t.spanHead = mapper.AppendSpanHead(nil, t.Name, tracepb.Span_SPAN_KIND_INTERNAL)
	t.eventName = wire.AppendText(nil, wire.EventName, t.Name)
	t.spanLabels = t.appendLabels(nil, wire.SpanAttribute, t.Category, t.Subcategory)
	t.eventLabels = t.appendLabels(nil, wire.EventAttribute, t.Category, t.Subcategory)
	size := len(t.eventName) + len(t.eventLabels)
	for i, storage := range t.Storage {
		field := t.Schema.Fields[i]
		isOneAttribute := storage != record.StoreEntity && field.Format != marker.FormatTime
		isOwnKey := !fields.IsDescribing(attribute.Key(field.Key)) && !slices.Contains(t.keys, wire.NewKey(field.Key))
		t.isPlain = t.isPlain && isOneAttribute && isOwnKey && wire.IsShortKey(field.Key)
		t.keys = append(t.keys, wire.NewKey(field.Key))
		size += len(field.Key)
	}
	t.isPlain = t.isPlain && size <= maxTemplateBytes
	return t
}

// appendLabels appends the attributes that come before a marker's thread.
func (t *template) appendLabels(b []byte, tag wire.Tag, category, subcategory string) []byte {
	d := fields.Description{Category: fields.ValidText(category), Subcategory: fields.ValidText(subcategory)}
	if t.Schema != nil {
		d.Type = fields.ValidText(t.Schema.Type)
	}
	var room [3]attribute.KeyValue
	return wire.AppendAttributes(b, tag, d.AppendBeforeFields(room[:0]), wire.NoLimits)
}

// classify reports whether the writer can write a marker, and whether it is asynchronous.
func (w *plainWriter) classify(m record.Marker) (isPlain, isAsync bool) {
	t := w.templateOf(m)
	if !t.isPlain || !m.Plain(&w.parts) {
		return false, false
	}
	if w.parts.Category != nil {
		return true, w.parts.Async || record.IsQueue(w.parts.Category)
	}
	return true, w.parts.Async || t.isAsync
}

// take reads a child's record, counts the child in a span, and returns its template.
func (w *plainWriter) take(s *span, b *brood, c *child) *template {
	s.records = append(s.records, c.position)
	s.counts.Markers++
	m := b.record(c)
	m.Plain(&w.parts)
	return w.templates[m.TypeNumber()]
}

// addInterval makes s the span of an interval.
func (w *plainWriter) addInterval(s *span, b *brood, c *child, parent trace.SpanID) {
	t := w.take(s, b, c)
	out := wire.AppendIDs(s.more, b.parent.Trace, record.SpanID(c.id), parent)
	out = wire.AppendTimes(out, c.start, c.end)
	if w.parts.Name == nil {
		out = append(out, t.spanHead...)
	} else {
		out = mapper.AppendSpanHead(out, string(w.parts.Name), tracepb.Span_SPAN_KIND_INTERNAL)
	}
	out = w.appendAttributes(out, wire.SpanAttribute, t, t.spanLabels, c)
	s.more = wire.AppendBytes(out, wire.SpanStatus, "")
	s.Scope = t.scope
}

// addEvent adds an instant to a span.
func (w *plainWriter) addEvent(s *span, b *brood, c *child) {
	t := w.take(s, b, c)
	out, start := wire.Open(s.more, wire.SpanEvent)
	out = wire.AppendUint(out, wire.EventTime, uint64(c.start))
	if w.parts.Name == nil {
		out = append(out, t.eventName...)
	} else {
		out = wire.AppendText(out, wire.EventName, string(w.parts.Name))
	}
	s.more = wire.Close(w.appendAttributes(out, wire.EventAttribute, t, t.eventLabels, c), start)
	if t.Schema != nil && !slices.Contains(s.eventScopes, t.scope) {
		s.eventScopes = append(s.eventScopes, t.scope)
	}
}

func (w *plainWriter) appendAttributes(out []byte, tag wire.Tag, t *template, labels []byte, c *child) []byte {
	if w.parts.Category == nil {
		out = append(out, labels...)
	} else {
		out = t.appendLabels(out, tag, string(w.parts.Category), string(w.parts.Subcategory))
	}
	if c.thread != 0 {
		out = threadKey.AppendInt(out, tag, c.thread)
	}
	start := len(out)
	out, atEnd := t.appendFields(out, tag, w.parts.Fields)
	if len(atEnd) > 0 {
		w.merged = t.merge(w.merged[:0], w.parts.Fields, atEnd)
		out, _ = t.appendFields(out[:start], tag, w.merged)
	}
	return out
}

var threadKey = wire.NewKey(marker.KeyThreadID)

// merge appends the set of fields in which those of atEnd replace those of atStart, unless they are zero.
func (t *template) merge(merged, atStart, atEnd []byte) []byte {
	for _, storage := range []byte(t.Storage) {
		_, _, startRest := record.CutField(storage, atStart)
		number, text, endRest := record.CutField(storage, atEnd)
		if number != 0 || len(text) > 0 {
			merged = append(merged, atEnd[:len(atEnd)-len(endRest)]...)
		} else {
			merged = append(merged, atStart[:len(atStart)-len(startRest)]...)
		}
		atStart, atEnd = startRest, endRest
	}
	return merged
}

// appendFields appends one set of fields, and returns what follows the set.
func (t *template) appendFields(out []byte, tag wire.Tag, set []byte) (_, rest []byte) {
	storages := t.Storage
	for i, key := range t.keys {
		storage := storages[i]
		number, text, rest := record.CutField(storage, set)
		set = rest
		switch {
		case storage == record.StoreInt:
			out = key.AppendInt(out, tag, int64(number))
		case storage == record.StoreString && wire.IsASCII(text):
			out = key.AppendText(out, tag, text)
		default:
			out = t.appendAnyField(out, tag, i, number, text)
		}
	}
	return out, set
}

func (t *template) appendAnyField(out []byte, tag wire.Tag, i int, number uint64, text []byte) []byte {
	value := fields.Portable(record.FieldValue(t.Storage[i], number, text))
	kv := attribute.KeyValue{Key: attribute.Key(t.Schema.Fields[i].Key), Value: value}
	return wire.AppendAttribute(out, tag, &kv, wire.NoLimits)
}
