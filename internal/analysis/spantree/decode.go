package spantree

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

// A decoder reads the encoding that encode.go describes. Each method consumes one
// item from the front of the unread bytes. Only a Builder writes those bytes, so a
// decoder checks nothing. The strings that it returns share the Builder's memory.
type decoder struct {
	unread string
	keys   *keyTable
}

func (d *decoder) take(n int) string {
	taken := d.unread[:n]
	d.unread = d.unread[n:]
	return taken
}

// uvarint does what [binary.Uvarint] does, but on a string.
func (d *decoder) uvarint() (n uint64) {
	for i := 0; ; i++ {
		c := d.unread[i]
		n |= uint64(c&0x7f) << (7 * uint(i))
		if c < 0x80 {
			d.unread = d.unread[i+1:]
			return n
		}
	}
}

// uint32 reads a uvarint that was a uint32.
func (d *decoder) uint32() uint32 { return uint32(d.uvarint()) }

func (d *decoder) text() string { return d.take(int(d.uvarint())) }

// block returns the content of a block.
func (d *decoder) block() string {
	length := binary.LittleEndian.Uint32([]byte(d.take(blockHeaderBytes)))
	return d.take(int(length))
}

func (d *decoder) attributes() Attributes { return Attributes{decoder{d.block(), d.keys}} }

func (d *decoder) value() Value {
	typ := pcommon.ValueType(d.take(1)[0])
	switch typ {
	case pcommon.ValueTypeStr, pcommon.ValueTypeBytes:
		return Value{typ: typ, data: d.text()}
	case pcommon.ValueTypeInt, pcommon.ValueTypeDouble, pcommon.ValueTypeBool:
		return Value{typ: typ, number: d.uvarint()}
	case pcommon.ValueTypeMap, pcommon.ValueTypeSlice:
		return Value{typ: typ, data: d.block(), keys: d.keys}
	default:
		return Value{}
	}
}

func (d *decoder) event() (e Event) {
	e.Time = pcommon.Timestamp(binary.LittleEndian.Uint64([]byte(d.take(8))))
	e.Name = d.text()
	e.Attributes = d.attributes()
	e.DroppedAttributes = d.uint32()
	return e
}

func (d *decoder) link() (l Link) {
	copy(l.TraceID[:], d.take(len(l.TraceID)))
	copy(l.SpanID[:], d.take(len(l.SpanID)))
	l.Attributes = d.attributes()
	l.DroppedAttributes = d.uint32()
	l.Flags = d.uint32()
	l.TraceState = d.text()
	return l
}

func (d *decoder) details() (details Details) {
	details.Flags = d.uint32()
	details.DroppedAttributes = d.uint32()
	details.DroppedEvents = d.uint32()
	details.DroppedLinks = d.uint32()
	details.TraceState = d.text()
	details.StatusMessage = d.text()
	return details
}

func (d *decoder) resource() *Resource {
	r := &Resource{}
	r.Attributes = d.attributes()
	r.DroppedAttributes = d.uint32()
	r.SchemaURL = d.text()
	return r
}

func (d *decoder) scope() *Scope {
	s := &Scope{}
	s.Attributes = d.attributes()
	s.DroppedAttributes = d.uint32()
	s.SchemaURL = d.text()
	s.Name = d.text()
	s.Version = d.text()
	return s
}
