package wire

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// ErrMalformed says that bytes are not the message that they were taken for.
var ErrMalformed = errors.New("it is not valid OTLP")

// A decoder reads messages as far as it can, and notes whether any was malformed.
type decoder struct {
	malformed bool
	// isLasting says that the message never changes, so that texts may share its memory.
	isLasting bool
}

// text returns a part of the message as a string.
func (d *decoder) text(part []byte) string {
	if d.isLasting {
		return aliasOf(part)
	}
	return string(part)
}

func (d *decoder) err() error {
	if d.malformed {
		return ErrMalformed
	}
	return nil
}

// each visits the fields of a message.
func (d *decoder) each(message []byte, visit func(Field)) {
	read := 0
	for f := range Fields(message) {
		read += len(f.Whole)
		visit(f)
	}
	d.malformed = d.malformed || read < len(message)
}

// eachWithin is each for a message that is malformed if there is no room for it.
func (d *decoder) eachWithin(room int, message []byte, visit func(Field)) {
	if room <= 0 {
		d.malformed = true
		return
	}
	d.each(message, visit)
}

// DecodeResource reads a ResourceSpans, less its ScopeSpans.
func DecodeResource(resourceSpans []byte) (Resource, error) {
	var d decoder
	var r Resource
	d.each(resourceSpans, func(f Field) {
		switch f.Tag {
		case GroupSchemaURL:
			r.SchemaURL = string(f.Content)
		case GroupOwner:
			d.each(f.Content, func(f Field) {
				if f.Tag == ResourceAttribute {
					r.Attributes = append(r.Attributes, d.attribute(f.Content, MaxDepth))
				}
			})
		}
	})
	return r, d.err()
}

// DecodeScope reads a ScopeSpans, less its spans.
func DecodeScope(scopeSpans []byte) (Scope, error) {
	var d decoder
	var s Scope
	readScope := func(f Field) {
		switch f.Tag {
		case scopeName:
			s.Name = string(f.Content)
		case scopeVersion:
			s.Version = string(f.Content)
		case scopeAttribute:
			s.Attributes = append(s.Attributes, d.attribute(f.Content, MaxDepth))
		case scopeDropped:
			s.DroppedAttributes = countOf(f.Uint())
		}
	}
	d.each(scopeSpans, func(f Field) {
		switch f.Tag {
		case GroupSchemaURL:
			s.SchemaURL = string(f.Content)
		case GroupOwner:
			d.each(f.Content, readScope)
		}
	})
	return s, d.err()
}

// ValueOf reads an AnyValue that this package wrote. A text shares its memory.
func ValueOf(encoded string) attribute.Value {
	if encoded != "" && Tag(encoded[0]) == ValueString {
		start := 1
		for encoded[start] >= 0x80 { // These are the bytes of the length, but its last.
			start++
		}
		return attribute.StringValue(encoded[start+1:])
	}
	var d decoder
	return d.value([]byte(encoded), MaxDepth)
}

func (d *decoder) event(message []byte) sdktrace.Event {
	e := sdktrace.Event{Time: time.Unix(0, 0)}
	d.each(message, func(f Field) {
		switch f.Tag {
		case EventTime:
			e.Time = timeOf(f.Whole)
		case EventName:
			e.Name = d.text(f.Content)
		case EventAttribute:
			e.Attributes = append(e.Attributes, d.attribute(f.Content, MaxDepth))
		case eventDropped:
			e.DroppedAttributeCount = countOf(f.Uint())
		}
	})
	return e
}

func (d *decoder) link(message []byte) sdktrace.Link {
	var l sdktrace.Link
	var context trace.SpanContextConfig
	d.each(message, func(f Field) {
		switch f.Tag {
		case linkTraceID:
			copy(context.TraceID[:], f.Content)
		case linkSpanID:
			copy(context.SpanID[:], f.Content)
		case linkTraceState:
			context.TraceState = traceStateOf(f.Content)
		case linkFlags:
			context.TraceFlags, context.Remote = flagsOf(f.Whole)
		case linkAttribute:
			l.Attributes = append(l.Attributes, d.attribute(f.Content, MaxDepth))
		case linkDropped:
			l.DroppedAttributeCount = countOf(f.Uint())
		}
	})
	l.SpanContext = trace.NewSpanContext(context)
	return l
}

// status gives only an error its message, as the SDK does.
func (d *decoder) status(message []byte) sdktrace.Status {
	if len(message) == 0 {
		return sdktrace.Status{}
	}
	var code tracepb.Status_StatusCode
	var text []byte
	d.each(message, func(f Field) {
		switch f.Tag {
		case StatusCode:
			code = tracepb.Status_StatusCode(countOf(f.Uint()))
		case StatusMessage:
			text = f.Content
		}
	})
	switch code {
	case tracepb.Status_STATUS_CODE_OK:
		return sdktrace.Status{Code: codes.Ok}
	case tracepb.Status_STATUS_CODE_ERROR:
		return sdktrace.Status{Code: codes.Error, Description: string(text)}
	default:
		return sdktrace.Status{}
	}
}

// attribute reads a KeyValue. room is how many messages may nest, with this one.
func (d *decoder) attribute(message []byte, room int) (kv attribute.KeyValue) {
	d.eachWithin(room, message, func(f Field) {
		switch f.Tag {
		case pairKey:
			kv.Key = attribute.Key(d.text(f.Content))
		case pairValue:
			kv.Value = d.value(f.Content, room-1)
		}
	})
	return kv
}

func (d *decoder) value(message []byte, room int) (v attribute.Value) {
	d.eachWithin(room, message, func(f Field) {
		switch f.Tag {
		case ValueString:
			v = attribute.StringValue(d.text(f.Content))
		case ValueBool:
			v = attribute.BoolValue(f.Uint() != 0)
		case ValueInt:
			v = attribute.Int64Value(int64(f.Uint()))
		case ValueDouble:
			v = attribute.Float64Value(math.Float64frombits(f.Uint()))
		case valueBytes:
			v = attribute.ByteSliceValue(f.Content)
		case valueArray:
			v = d.array(f.Content, room-1)
		case valueMap:
			v = d.object(f.Content, room-1)
		}
	})
	return v
}

func (d *decoder) object(message []byte, room int) attribute.Value {
	var members []attribute.KeyValue
	d.eachWithin(room, message, func(f Field) {
		if f.Tag == listItem {
			members = append(members, d.attribute(f.Content, room-1))
		}
	})
	return attribute.MapValue(members...)
}

// array gives items of one simple type the slice type for that, as exporters expect.
func (d *decoder) array(message []byte, room int) attribute.Value {
	var items []attribute.Value
	d.eachWithin(room, message, func(f Field) {
		if f.Tag == listItem {
			items = append(items, d.value(f.Content, room-1))
		}
	})
	if len(items) == 0 {
		return attribute.StringSliceValue(nil)
	}
	first := items[0].Type()
	if slices.ContainsFunc(items, func(item attribute.Value) bool { return item.Type() != first }) {
		return attribute.SliceValue(items...)
	}
	switch first {
	case attribute.BOOL:
		return attribute.BoolSliceValue(convertEach(items, attribute.Value.AsBool))
	case attribute.INT64:
		return attribute.Int64SliceValue(convertEach(items, attribute.Value.AsInt64))
	case attribute.FLOAT64:
		return attribute.Float64SliceValue(convertEach(items, attribute.Value.AsFloat64))
	case attribute.STRING:
		return attribute.StringSliceValue(convertEach(items, attribute.Value.AsString))
	default:
		return attribute.SliceValue(items...)
	}
}

func convertEach[T any](items []attribute.Value, convert func(attribute.Value) T) []T {
	converted := make([]T, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// countOf returns a count or an enum, which has 32 bits whatever its varint holds.
func countOf(varint uint64) int { return int(uint32(varint)) }

// timeOf reads the time that b ends in.
func timeOf(b []byte) time.Time { return time.Unix(0, int64(binary.LittleEndian.Uint64(b[len(b)-8:]))) }

// flagsOf reads the flags that b ends in.
func flagsOf(b []byte) (flags trace.TraceFlags, remote bool) {
	all := binary.LittleEndian.Uint32(b[len(b)-4:])
	return trace.TraceFlags(all), all&uint32(tracepb.SpanFlags_SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK) != 0
}

// traceStateOf returns no state for one that the API would not have made.
func traceStateOf(text []byte) trace.TraceState {
	state, _ := trace.ParseTraceState(string(text))
	return state
}
