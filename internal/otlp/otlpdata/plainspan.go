package otlpdata

import (
	"encoding/binary"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// A spanDecoder fills in the spans that are plain: they have no links, trace state or
// dropped counts, and their attributes are few, distinct, and of simple types. Each
// method that fills reports false if the span is not plain after all.
type spanDecoder struct {
	// texts has recent ones, which the next spans are likely to repeat.
	texts [256]string
	// lastAttributes is how many the last span had, and the next is likely to have.
	lastAttributes int
	// sparePlain counts the plain spans so far, less those that have made up for others.
	sparePlain int
}

// maxPlainAttributes bounds a list of attributes, since pdata searches it for each key.
const maxPlainAttributes = 64

// text returns b as a string, which it allocates only if it has no equal one.
func (d *spanDecoder) text(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	recent := &d.texts[byte(len(b))*31+b[0]*7+b[len(b)-1]]
	if *recent != string(b) {
		*recent = string(b)
	}
	return *recent
}

func (d *spanDecoder) fill(span ptrace.Span, message []byte) bool {
	attrs := span.Attributes()
	attrs.EnsureCapacity(d.lastAttributes)
	if opening, rest, ok := wire.CutOpening(message); ok {
		setOpening(span, opening)
		message = rest
	}
	isPlain := true
	for rest := message; len(rest) > 0 && isPlain; {
		tag, start, end := wire.Next(rest)
		content := rest[start:end]
		rest = rest[end:]
		switch tag {
		case wire.SpanAttribute:
			isPlain = d.putAttribute(attrs, content)
		case wire.SpanEvent:
			isPlain = d.fillEvent(span.Events().AppendEmpty(), content)
		case wire.SpanStatus:
			isPlain = d.fillStatus(span.Status(), content)
		default:
			isPlain = d.setScalar(span, tag, content)
		}
	}
	d.lastAttributes = attrs.Len()
	return isPlain
}

func setOpening(span ptrace.Span, o wire.Opening) {
	span.SetTraceID(pcommon.TraceID(o.TraceID()))
	span.SetSpanID(pcommon.SpanID(o.SpanID()))
	span.SetParentSpanID(pcommon.SpanID(o.Parent()))
	span.SetStartTimestamp(timestamp(o.Start()))
	span.SetEndTimestamp(timestamp(o.End()))
}

func (d *spanDecoder) setScalar(span ptrace.Span, tag wire.Tag, content []byte) bool {
	switch {
	case tag == wire.SpanTraceID && len(content) == len(pcommon.TraceID{}):
		span.SetTraceID(pcommon.TraceID(content))
	case tag == wire.SpanID && len(content) == len(pcommon.SpanID{}):
		span.SetSpanID(pcommon.SpanID(content))
	case tag == wire.SpanParent && len(content) == len(pcommon.SpanID{}):
		span.SetParentSpanID(pcommon.SpanID(content))
	case tag == wire.SpanName:
		span.SetName(d.text(content))
	case tag == wire.SpanKind:
		span.SetKind(ptrace.SpanKind(varint(content)))
	case tag == wire.SpanStart:
		span.SetStartTimestamp(timestamp(content))
	case tag == wire.SpanEnd:
		span.SetEndTimestamp(timestamp(content))
	case tag == wire.SpanFlags:
		span.SetFlags(binary.LittleEndian.Uint32(content))
	default:
		// pdata writes a root's parent as an empty field.
		return tag == wire.SpanParent && len(content) == 0 && span.ParentSpanID().IsEmpty()
	}
	return true
}

func varint(content []byte) uint64 {
	n, _ := binary.Uvarint(content)
	return n
}

func timestamp(content []byte) pcommon.Timestamp {
	return pcommon.Timestamp(binary.LittleEndian.Uint64(content))
}

func (d *spanDecoder) fillStatus(status ptrace.Status, message []byte) bool {
	for rest := message; len(rest) > 0; {
		tag, start, end := wire.Next(rest)
		content := rest[start:end]
		rest = rest[end:]
		switch tag {
		case wire.StatusCode:
			status.SetCode(ptrace.StatusCode(varint(content)))
		case wire.StatusMessage:
			status.SetMessage(d.text(content))
		default:
			return false
		}
	}
	return true
}

func (d *spanDecoder) fillEvent(event ptrace.SpanEvent, message []byte) bool {
	attrs := event.Attributes()
	attrs.EnsureCapacity(min(count(message, wire.EventAttribute), maxPlainAttributes))
	isPlain := true
	for rest := message; len(rest) > 0 && isPlain; {
		tag, start, end := wire.Next(rest)
		content := rest[start:end]
		rest = rest[end:]
		switch tag {
		case wire.EventAttribute:
			isPlain = d.putAttribute(attrs, content)
		case wire.EventName:
			event.SetName(d.text(content))
		case wire.EventTime:
			event.SetTimestamp(timestamp(content))
		default:
			return false
		}
	}
	return isPlain
}

func (d *spanDecoder) putAttribute(m pcommon.Map, pair []byte) bool {
	key, value, isPlain := wire.SplitAttribute(pair)
	before := m.Len()
	if !isPlain || len(value) == 0 || before == maxPlainAttributes {
		return false
	}
	tag, start, end := wire.Next(value)
	content := value[start:end]
	switch tag {
	case wire.ValueString:
		m.PutStr(d.text(key), d.text(content))
	case wire.ValueInt:
		m.PutInt(d.text(key), int64(varint(content)))
	case wire.ValueBool:
		m.PutBool(d.text(key), varint(content) != 0)
	case wire.ValueDouble:
		m.PutDouble(d.text(key), math.Float64frombits(binary.LittleEndian.Uint64(content)))
	default:
		return false
	}
	isNewKey := m.Len() > before
	return isNewKey && end == len(value)
}
