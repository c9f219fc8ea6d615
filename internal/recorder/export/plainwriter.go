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
	// run is the buffer's.
	run uint64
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
	columns          []wire.Column
	scope            string
	// maxOverhead bounds what a span takes besides the texts of its record.
	maxOverhead int
	// These are encoded, for a marker that has its type's name and category.
	spanHead, eventName, spanLabels, eventLabels []byte
	// opening is what the span of such a marker has before its fields, if it is on openingThread.
	opening       []byte
	openingThread int64
}

// addTemplate makes the template of a type that has not been seen.
func (w *plainWriter) addTemplate(number uint16) {
	w.templates = append(w.templates, make([]*template, max(int(number)+1-len(w.templates), 0))...)
	w.templates[number] = w.newTemplate(w.dictionary.Type(number))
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
		hasSameKey := func(other marker.Field) bool { return other.Key == field.Key }
		isRepeat := slices.ContainsFunc(t.Schema.Fields[:i], hasSameKey)
		isOwnKey := !isRepeat && !fields.IsDescribing(attribute.Key(field.Key))
		t.isPlain = t.isPlain && isOneAttribute && isOwnKey && wire.IsShortKey(field.Key)
		if t.isPlain {
			t.columns = append(t.columns, wire.NewColumn(field.Key, valueOfStorage[storage]))
		}
		size += len(field.Key)
	}
	t.isPlain = t.isPlain && size <= maxTemplateBytes
	const perSpan, perField = 256, 32
	t.maxOverhead = size + perSpan + perField*len(t.Storage)
	return t
}

var valueOfStorage = map[rune]wire.Tag{record.StoreInt: wire.ValueInt, record.StoreString: wire.ValueString}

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
	number := m.TypeNumber()
	if int(number) >= len(w.templates) || w.templates[number] == nil {
		w.addTemplate(number)
	}
	t := w.templates[number]
	if !m.HasTexts() {
		return t.isPlain, t.isAsync
	}
	if !t.isPlain || !m.Plain(&w.parts) {
		return false, false
	}
	if w.parts.Category != nil {
		return true, w.parts.Async || record.IsQueue(w.parts.Category)
	}
	return true, w.parts.Async || t.isAsync
}

// idOf returns the id of a child's span.
func (w *plainWriter) idOf(b *brood, c *child) uint64 {
	if m := b.record(c); m.Kind() == record.KindFinish {
		return m.ID()
	}
	return record.PositionID(w.run, c.position.Sequence, c.position.Offset)
}

// maxSpanSize bounds the span of an interval. A byte of a text that is not UTF-8 becomes three.
func (t *template) maxSpanSize(m record.Marker) int { return t.maxOverhead + 3*len(m) }

// appendInterval appends the span of an interval, without events.
func (w *plainWriter) appendInterval(out []byte, t *template, b *brood, c *child, parent trace.SpanID) []byte {
	m, start := b.record(c), len(out)
	set, thread := m.AfterHead(), m.Thread()
	id, began, ended := record.SpanID(w.idOf(b, c)), m.Time(), m.LastTime()
	if m.HasTexts() {
		m.Plain(&w.parts)
		out, set = t.appendOpening(out, &w.parts, thread), w.parts.Fields
	} else {
		if t.opening == nil || t.openingThread != thread {
			t.opening, t.openingThread = t.appendOpening(t.opening[:0], new(record.Plain), thread), thread
		}
		out = append(out, t.opening...)
	}
	wire.Opening(out[start:]).Fill(&b.parent.Trace, id, parent, began, ended)
	return append(w.appendFields(out, wire.SpanAttribute, t, set), byte(wire.SpanStatus), 0)
}

// appendOpening appends what the span of an interval has before its fields.
func (t *template) appendOpening(out []byte, parts *record.Plain, thread int64) []byte {
	out = wire.AppendOpening(out)
	if parts.Name == nil {
		out = append(out, t.spanHead...)
	} else {
		out = mapper.AppendSpanHead(out, string(parts.Name), tracepb.Span_SPAN_KIND_INTERNAL)
	}
	return t.appendDescription(out, wire.SpanAttribute, t.spanLabels, parts, thread)
}

// addEvent adds an instant to a span.
func (w *plainWriter) addEvent(s *span, b *brood, c *child) {
	m := b.record(c)
	m.Plain(&w.parts)
	t := w.templates[m.TypeNumber()]
	s.records = append(s.records, c.position)
	s.counts.Markers++

	out, start := wire.Open(s.more, wire.SpanEvent)
	out = wire.AppendUint(out, wire.EventTime, uint64(m.Time()))
	if w.parts.Name == nil {
		out = append(out, t.eventName...)
	} else {
		out = wire.AppendText(out, wire.EventName, string(w.parts.Name))
	}
	out = t.appendDescription(out, wire.EventAttribute, t.eventLabels, &w.parts, m.Thread())
	s.more = wire.Close(w.appendFields(out, wire.EventAttribute, t, w.parts.Fields), start)
	if t.Schema != nil && !slices.Contains(s.eventScopes, t.scope) {
		s.eventScopes = append(s.eventScopes, t.scope)
	}
}

// appendDescription appends the attributes that come before a marker's fields. labels are those of its type.
func (t *template) appendDescription(
	out []byte, tag wire.Tag, labels []byte, parts *record.Plain, thread int64,
) []byte {
	if parts.Category == nil {
		out = append(out, labels...)
	} else {
		out = t.appendLabels(out, tag, string(parts.Category), string(parts.Subcategory))
	}
	if thread != 0 {
		out = wire.AppendIntAttribute(out, tag, marker.KeyThreadID, thread)
	}
	return out
}

// appendFields appends a marker's fields, which may be two sets.
func (w *plainWriter) appendFields(out []byte, tag wire.Tag, t *template, sets []byte) []byte {
	start := len(out)
	out, atEnd := t.appendSet(out, tag, sets)
	if len(atEnd) > 0 {
		w.merged = slices.Grow(t.merge(w.merged[:0], sets, atEnd), wire.PackedSlack)
		out, _ = t.appendSet(out[:start], tag, w.merged)
	}
	return out
}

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

// appendSet appends one set of fields, and returns what follows the set.
func (t *template) appendSet(out []byte, tag wire.Tag, set []byte) (_, rest []byte) {
	for i := 0; ; i++ {
		grown, taken, read := wire.AppendPacked(out, tag, t.columns[i:], set)
		if i += taken; i == len(t.columns) {
			return grown, set[read:]
		}
		out, set = t.appendAnyField(grown, tag, i, set[read:])
	}
}

// appendAnyField appends the field that starts a set, and returns what follows it. It leaves
// slack for the next.
func (t *template) appendAnyField(out []byte, tag wire.Tag, i int, set []byte) (_, rest []byte) {
	number, text, rest := record.CutField(t.Storage[i], set)
	out = slices.Grow(out, len(text)+2*wire.PackedSlack)
	if t.Storage[i] == record.StoreString && wire.IsASCII(text) {
		return wire.AppendTextAttribute(out, tag, t.Schema.Fields[i].Key, text), rest
	}
	value := fields.Portable(record.FieldValue(t.Storage[i], number, text))
	kv := attribute.KeyValue{Key: attribute.Key(t.Schema.Fields[i].Key), Value: value}
	return wire.AppendAttribute(out, tag, &kv, wire.NoLimits), rest
}
