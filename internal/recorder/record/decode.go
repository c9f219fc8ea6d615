package record

import (
	"encoding/binary"
	"fmt"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/spanmark/spanmark/marker"
)

// PositionID derives a marker's id from where it was written, so that an
// export, a snapshot and a crashed process's file all agree on it. Within a
// run, different positions give different ids.
func PositionID(run, sequence uint64, offset uint32) uint64 {
	return Mix(run + sequence<<16 + uint64(offset))
}

// Mix scatters the bits of x, one to one.
func Mix(x uint64) uint64 {
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// SpanID returns an id as a span id.
func SpanID(id uint64) (s trace.SpanID) {
	binary.BigEndian.PutUint64(s[:], id)
	return s
}

var phases = [...]marker.Phase{
	KindInstant: marker.Instant, KindInterval: marker.Interval, KindStart: marker.Start,
	KindEnd: marker.End, KindBegin: marker.Start, KindFinish: marker.Interval,
}

// Decode fills out from a record, and reuses its Fields. id is the record's
// [PositionID]. A marker whose type, entity or stack is not defined comes out
// with what is known, flagged as incomplete.
func (d *Dictionary) Decode(m Marker, id uint64, out *marker.Marker) error {
	kind, parent := m.Kind(), m.Parent()
	if kind >= KindBegin {
		id = m.ID()
	}
	d.mu.RLock()
	defer d.mu.RUnlock()
	*out = marker.Marker{
		Phase:   phases[kind],
		Start:   m.Time(),
		End:     m.LastTime(),
		ID:      SpanID(id),
		Trace:   parent.Trace,
		Parent:  parent.Span,
		Process: d.process,
		Thread:  marker.Thread{ID: m.Thread()},
		Fields:  out.Fields[:0],
	}
	r := reader{d: d, rest: m[m.textsStart():]}
	t := d.types[m.TypeNumber()]
	if t == nil {
		t, r.incomplete = &Type{Name: fmt.Sprintf("marker type %d", m.TypeNumber())}, true
	}
	out.Name, out.Category, out.Subcategory, out.Schema = t.Name, t.Category, t.Subcategory, t.Schema
	r.texts(m[markerFlags], out)
	out.Async = out.Async || IsQueue(out.Category)
	out.Fields = r.fields(out.Fields, t, kind == KindEnd)
	if kind == KindFinish && len(r.rest) > 0 {
		out.Fields = override(out.Fields, r.fields(nil, t, true))
	}
	t.showRedacted(out.Fields)
	if t.HasAttributes {
		r.ownAttributes(out)
	}
	if t.HasShortStacks {
		r.expandStacks(out.Fields)
	}
	if r.incomplete {
		out.Fields = append(out.Fields, attribute.Bool(marker.KeyIncomplete, true))
	}
	if r.short {
		return errShort
	}
	return nil
}

// Describe returns the last time and the trace of a span or a marker, kept or not, or of a note on one.
func Describe(payload []byte) (last int64, traceID trace.TraceID, ok bool) {
	payload = EntryOf(payload, Place{}).Payload
	if s, ok := AsSpan(payload); ok {
		return max(s.Start(), s.End()), s.IDs().Trace, true
	}
	if m, ok := AsMarker(payload); ok {
		return m.LastTime(), m.Parent().Trace, true
	}
	if e, ok := AsExplained(payload); ok {
		return e.Time, e.Span.Trace, true
	}
	d, ok := AsDecision(payload)
	return d.Time, d.TraceID, ok
}

type reader struct {
	d                 *Dictionary
	rest              []byte
	short, incomplete bool
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.short, r.rest = true, nil
		return make([]byte, 8)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) text() []byte { return r.take(uint64(le.Uint32(r.take(4)))) }

func (r *reader) texts(present uint8, out *marker.Marker) {
	for which := range textCount {
		if present&(1<<which) == 0 {
			continue
		}
		switch text := r.text(); which {
		case TextName:
			out.Name = string(text)
		case TextCategory:
			out.Category, out.Subcategory = string(text), string(r.text())
		case TextWindow:
			out.Window = string(text)
		case TextKey:
			out.Key, out.Async = string(text), true
		case TextTrack:
			out.Thread.Name = string(text)
		case TextStack:
			out.Stack = r.stack(text)
		}
	}
}

func (r *reader) stack(numbers []byte) string {
	stack := make(marker.Stack, min(len(numbers)/4, MaxFrames))
	for i := range stack {
		stack[i] = r.frame(le.Uint32(numbers[4*i:]))
	}
	return stack.String()
}

func (r *reader) frame(symbol uint32) marker.Frame {
	frame, ok := r.d.symbols[symbol]
	if !ok {
		frame.Function, r.incomplete = "unknown function", true
	}
	return frame
}

// MaxFrames is the depth to which a stack is recorded.
const MaxFrames = 64

// fields appends the attributes of one set of fields. An end has every field of
// its struct, so there a zero value means that the start's stands.
func (r *reader) fields(dst []attribute.KeyValue, t *Type, atEnd bool) []attribute.KeyValue {
	for i := 0; i < len(t.Storage) && !r.short; i++ {
		field, storage := &t.Schema.Fields[i], t.Storage[i]
		var number uint64
		var text []byte
		if storage == StoreString || storage == StoreBytes {
			text = r.text()
		} else {
			number = le.Uint64(r.take(8))
		}
		isZero := number == 0 && len(text) == 0
		switch {
		case isZero && (atEnd || storage == StoreEntity || field.Format == marker.FormatTime):
		case storage == StoreEntity:
			e, known := r.d.entity(int64(number))
			dst, r.incomplete = e.AppendAttributes(dst, field.Key), r.incomplete || !known
		default:
			value := FieldValue(storage, number, text)
			dst = append(dst, attribute.KeyValue{Key: attribute.Key(field.Key), Value: value})
		}
	}
	return dst
}

func override(fields, with []attribute.KeyValue) []attribute.KeyValue {
	places := make(map[attribute.Key]int, len(fields))
	for i, kv := range fields {
		places[kv.Key] = i
	}
	for _, kv := range with {
		if i, ok := places[kv.Key]; ok {
			fields[i] = kv
		} else {
			fields = append(fields, kv)
		}
	}
	return fields
}
