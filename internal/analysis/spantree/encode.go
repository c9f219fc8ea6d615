package spantree

import (
	"encoding/binary"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// This file encodes the parts of a span that analysis does not need, and resources
// and scopes. decode.go reads them back. The encoding never leaves the process, so
// it may change freely.
//
//	body       = attributes block(event*) block(link*) details
//	event      = time[8] name attributes dropped
//	link       = traceID[16] spanID[8] attributes dropped flags traceState
//	details    = flags droppedAttributes droppedEvents droppedLinks traceState statusMessage
//	resource   = attributes dropped schemaURL
//	scope      = attributes dropped schemaURL name version
//	attributes = block((keyIndex value)*)
//	value      = type[1] (uvarint | text | attributes | block(value*) | nothing)
//
// x[n] takes n bytes. Counts, flags and key indexes are uvarints. A string is
// written as text: its length as a uvarint, and then its bytes. A block is a
// 4-byte length and that many bytes, so a decoder can skip it in one step.

// A bodyPart is one of the parts of a span's body. Each but the last is a block.
type bodyPart int

const (
	attributesPart bodyPart = iota
	eventsPart
	linksPart
	detailsPart
)

const blockHeaderBytes = 4

func (b *Builder) appendBody(dst []byte, s ptrace.Span) []byte {
	dst = b.appendAttributes(dst, s.Attributes())
	dst = b.appendEvents(dst, s.Events())
	dst = b.appendLinks(dst, s.Links())
	return appendDetails(dst, s)
}

func (b *Builder) appendEvents(dst []byte, events ptrace.SpanEventSlice) []byte {
	dst, contentStart := openBlock(dst)
	for _, e := range events.All() {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(e.Timestamp()))
		dst = appendText(dst, e.Name())
		dst = b.appendAttributes(dst, e.Attributes())
		dst = appendUint32(dst, e.DroppedAttributesCount())
	}
	closeBlock(dst, contentStart)
	return dst
}

func (b *Builder) appendLinks(dst []byte, links ptrace.SpanLinkSlice) []byte {
	dst, contentStart := openBlock(dst)
	for _, l := range links.All() {
		traceID, spanID := l.TraceID(), l.SpanID()
		dst = append(dst, traceID[:]...)
		dst = append(dst, spanID[:]...)
		dst = b.appendAttributes(dst, l.Attributes())
		dst = appendUint32(dst, l.DroppedAttributesCount())
		dst = appendUint32(dst, l.Flags())
		dst = appendText(dst, l.TraceState().AsRaw())
	}
	closeBlock(dst, contentStart)
	return dst
}

func appendDetails(dst []byte, s ptrace.Span) []byte {
	dst = appendUint32(dst, s.Flags())
	dst = appendUint32(dst, s.DroppedAttributesCount())
	dst = appendUint32(dst, s.DroppedEventsCount())
	dst = appendUint32(dst, s.DroppedLinksCount())
	dst = appendText(dst, s.TraceState().AsRaw())
	return appendText(dst, s.Status().Message())
}

func (b *Builder) appendResource(dst []byte, rs ptrace.ResourceSpans) []byte {
	dst = b.appendAttributes(dst, rs.Resource().Attributes())
	dst = appendUint32(dst, rs.Resource().DroppedAttributesCount())
	return appendText(dst, rs.SchemaUrl())
}

func (b *Builder) appendScope(dst []byte, ss ptrace.ScopeSpans) []byte {
	scope := ss.Scope()
	dst = b.appendAttributes(dst, scope.Attributes())
	dst = appendUint32(dst, scope.DroppedAttributesCount())
	dst = appendText(dst, ss.SchemaUrl())
	dst = appendText(dst, scope.Name())
	return appendText(dst, scope.Version())
}

func (b *Builder) appendAttributes(dst []byte, attributes pcommon.Map) []byte {
	dst, contentStart := openBlock(dst)
	for name, value := range attributes.All() {
		key := b.internKey(name)
		dst = appendUint32(dst, key.index)
		dst = b.appendValue(dst, value)
	}
	closeBlock(dst, contentStart)
	return dst
}

func (b *Builder) appendValue(dst []byte, v pcommon.Value) []byte {
	typ := v.Type()
	dst = append(dst, byte(typ))
	switch typ {
	case pcommon.ValueTypeStr:
		return appendText(dst, v.Str())
	case pcommon.ValueTypeInt:
		return binary.AppendUvarint(dst, uint64(v.Int()))
	case pcommon.ValueTypeDouble:
		return binary.AppendUvarint(dst, math.Float64bits(v.Double()))
	case pcommon.ValueTypeBool:
		if v.Bool() {
			return append(dst, 1)
		}
		return append(dst, 0)
	case pcommon.ValueTypeBytes:
		return appendText(dst, string(v.Bytes().AsRaw()))
	case pcommon.ValueTypeMap:
		return b.appendAttributes(dst, v.Map())
	case pcommon.ValueTypeSlice:
		dst, contentStart := openBlock(dst)
		for _, item := range v.Slice().All() {
			dst = b.appendValue(dst, item)
		}
		closeBlock(dst, contentStart)
		return dst
	default:
		return dst
	}
}

func appendUint32(dst []byte, n uint32) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func appendText(dst []byte, s string) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(s)))
	return append(dst, s...)
}

// openBlock appends room for a block's length. The caller appends the content,
// and then passes contentStart to closeBlock.
func openBlock(dst []byte) (_ []byte, contentStart int) {
	dst = binary.LittleEndian.AppendUint32(dst, 0)
	return dst, len(dst)
}

// closeBlock fills in the length of the block whose content ends where dst does.
func closeBlock(dst []byte, contentStart int) {
	length := len(dst) - contentStart
	binary.LittleEndian.PutUint32(dst[contentStart-blockHeaderBytes:], uint32(length))
}
