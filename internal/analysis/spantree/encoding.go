package spantree

import (
	"encoding/binary"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// The encoding never leaves the process. A number is a uvarint, text is a
// number and that many bytes, and a block is a 4-byte length and that many bytes.
//
//	body       = attributes block(event*) block(link*) flags dropped*3 traceState statusMessage
//	event      = time[8] name attributes dropped
//	link       = traceID[16] spanID[8] attributes dropped flags traceState
//	attributes = block((keyIndex value)*)
//	value      = type[1] (number | text | attributes | block(value*))

// A keyTable lists attribute keys. It is only appended to.
type keyTable struct{ names []string }

type keyEntry struct {
	name     string
	index    uint32
	redacted bool
	// next is the key that last followed this one. Spans of a kind list their
	// keys alike, so it saves most lookups.
	next *keyEntry
}

func (b *Builder) key(name string) *keyEntry {
	e := b.lastKey.next
	if e == nil || e.name != name {
		if e = b.keyIndex[name]; e == nil {
			e = &keyEntry{name: name, index: uint32(len(b.keys.names)), redacted: b.Redact != nil && b.Redact(name)}
			b.keys.names, b.keyIndex[name] = append(b.keys.names, name), e
		}
		b.lastKey.next = e
	}
	b.lastKey = e
	return e
}

func (b *Builder) appendBody(dst []byte, s ptrace.Span) []byte {
	dst = b.appendAttributes(dst, s.Attributes())

	dst, block := openBlock(dst)
	for _, e := range s.Events().All() {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(e.Timestamp()))
		dst = b.appendAttributes(appendText(dst, e.Name()), e.Attributes())
		dst = appendNumbers(dst, e.DroppedAttributesCount())
	}
	closeBlock(dst, block)

	dst, block = openBlock(dst)
	for _, l := range s.Links().All() {
		traceID, spanID := l.TraceID(), l.SpanID()
		dst = b.appendAttributes(append(append(dst, traceID[:]...), spanID[:]...), l.Attributes())
		dst = appendText(appendNumbers(dst, l.DroppedAttributesCount(), l.Flags()), l.TraceState().AsRaw())
	}
	closeBlock(dst, block)

	dst = appendNumbers(dst, s.Flags(), s.DroppedAttributesCount(), s.DroppedEventsCount(), s.DroppedLinksCount())
	return appendText(appendText(dst, s.TraceState().AsRaw()), s.Status().Message())
}

func (b *Builder) appendAttributes(dst []byte, m pcommon.Map) []byte {
	dst, block := openBlock(dst)
	for name, v := range m.All() {
		key := b.key(name)
		dst = binary.AppendUvarint(dst, uint64(key.index))
		if key.redacted {
			dst = appendText(append(dst, byte(pcommon.ValueTypeStr)), redact.Text)
		} else {
			dst = b.appendValue(dst, v)
		}
	}
	closeBlock(dst, block)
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
		dst, block := openBlock(dst)
		for _, item := range v.Slice().All() {
			dst = b.appendValue(dst, item)
		}
		closeBlock(dst, block)
		return dst
	default:
		return dst
	}
}

func appendNumbers(dst []byte, numbers ...uint32) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func openBlock(dst []byte) (_ []byte, content int) {
	return append(dst, 0, 0, 0, 0), len(dst) + 4
}

func closeBlock(dst []byte, content int) {
	binary.LittleEndian.PutUint32(dst[content-4:], uint32(len(dst)-content))
}

// A decoder reads what a Builder wrote, and so checks nothing.
type decoder struct {
	rest string
	keys *keyTable
}

func (d *decoder) take(n int) string {
	s := d.rest[:n]
	d.rest = d.rest[n:]
	return s
}

func (d *decoder) number() (n uint64) {
	for i := 0; ; i++ {
		c := d.rest[i]
		n |= uint64(c&0x7f) << (7 * uint(i))
		if c < 0x80 {
			d.rest = d.rest[i+1:]
			return n
		}
	}
}

func (d *decoder) uint32() uint32 { return uint32(d.number()) }

func (d *decoder) text() string { return d.take(int(d.number())) }

func (d *decoder) block() string {
	return d.take(int(binary.LittleEndian.Uint32([]byte(d.take(4)))))
}

func (d *decoder) attributes() Attributes { return Attributes{decoder{d.block(), d.keys}} }

func (d *decoder) value() Value {
	switch typ := pcommon.ValueType(d.take(1)[0]); typ {
	case pcommon.ValueTypeStr, pcommon.ValueTypeBytes:
		return Value{typ: typ, data: d.text()}
	case pcommon.ValueTypeInt, pcommon.ValueTypeDouble, pcommon.ValueTypeBool:
		return Value{typ: typ, number: d.number()}
	case pcommon.ValueTypeMap, pcommon.ValueTypeSlice:
		return Value{typ: typ, data: d.block(), keys: d.keys}
	default:
		return Value{}
	}
}
