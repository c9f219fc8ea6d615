package jfr

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

const keyTruncated = "stackTrace.truncated"

const (
	// attributeSize is about what an attribute takes in memory.
	attributeSize = 64
	// entityAttributes is the most that an ordinary constant expands to.
	entityAttributes = 4
)

// noThread stands in for events that belong to the JVM as a whole.
var noThread = marker.Thread{Name: "JVM"}

// A decoder turns the events of one chunk, which are known to be valid, into
// markers. It resolves each constant once, when an event first names it.
type decoder struct {
	*file
	*chunk

	plans   map[uint64]*plan
	strings map[int]string // by offset
	threads map[uint64]marker.Thread
	classes map[uint64]string
	methods map[uint64]method
	stacks  map[uint64]stack

	out     marker.Marker
	scratch marker.Stack
	// items counts the elements of the arrays of the current event.
	items int
	// skipsStacks leaves out each event's own stack.
	skipsStacks bool
}

func newDecoder(f *file, c *chunk) *decoder {
	return &decoder{
		file: f, chunk: c,
		plans: map[uint64]*plan{}, strings: map[int]string{}, threads: map[uint64]marker.Thread{},
		classes: map[uint64]string{}, methods: map[uint64]method{}, stacks: map[uint64]stack{},
	}
}

// event returns an event as a marker, which is valid until the next call.
func (d *decoder) event(c cursor, typ uint64) (*marker.Marker, *plan) {
	p := d.plans[typ]
	if p == nil {
		p = d.newPlan(d.types.classes[typ])
		d.plans[typ] = p
	}
	d.items = 0
	m := &d.out
	*m = marker.Marker{
		Name: p.name, Category: p.category, Subcategory: p.subcategory, Schema: p.schema,
		Process: d.jvm.process, Thread: noThread, Fields: m.Fields[:0],
	}
	start := int64(c.varint())
	m.Start = d.clock.time(start)
	if p.hasDuration {
		// Many events that are moments have the field, with zero in it.
		if end := d.clock.time(add(start, int64(c.varint()))); end > m.Start {
			m.Phase, m.End = marker.Interval, end
		}
	}
	for i := range p.nodes {
		switch n := &p.nodes[i]; n.role {
		case roleOwnThread:
			m.Thread = d.thread(n.field, c.varint())
		case roleOwnStack:
			d.addStack(m, n.field, c.varint())
		default:
			m.Fields = d.appendField(m.Fields, &c, n)
		}
	}
	m.Async = m.Phase == marker.Interval && m.Thread.ID == noThread.ID
	return m, p
}

func (d *decoder) addStack(m *marker.Marker, f *field, id uint64) {
	if d.skipsStacks {
		return
	}
	s := d.stack(f, id)
	m.Stack = s.text
	if s.truncated {
		m.Fields = append(m.Fields, attribute.Bool(keyTruncated, true))
	}
}

// appendField reads a field and appends the attributes that it becomes.
func (d *decoder) appendField(dst []attribute.KeyValue, c *cursor, n *node) []attribute.KeyValue {
	if n.role == roleOmitted {
		if peek := *c; !n.field.pooled || peek.varint() != 0 {
			d.noteOnce("deeply nested fields of " + d.out.Schema.Type + " are left out")
		}
		c.skipField(n.field, 0)
		return dst
	}
	if !n.field.array {
		return d.appendValue(dst, c, n)
	}
	count := c.count()
	d.items += count
	if !d.passes(d.limits.CheckItems(d.items)) || !d.build(count*attributeSize) {
		c.fail()
		return dst
	}
	items := make([]attribute.Value, count)
	for i := range items {
		item := d.appendValue(dst, c, n)[len(dst):]
		switch {
		case len(item) == 1 && item[0].Key == n.key:
			items[i] = item[0].Value
		case len(item) > 0 && d.build(len(item)*attributeSize):
			items[i] = attribute.MapValue(item...)
		}
	}
	return append(dst, attribute.KeyValue{Key: n.key, Value: attribute.SliceValue(items...)})
}

func (d *decoder) appendValue(dst []attribute.KeyValue, c *cursor, n *node) []attribute.KeyValue {
	if !n.field.pooled {
		return d.appendInline(dst, c, n)
	}
	id := c.varint()
	attrs, ok := n.constants[id]
	if !ok && d.err == nil {
		attrs = d.expand(n, id)
		d.build(len(attrs) * attributeSize)
		if n.constants == nil {
			n.constants = map[uint64][]attribute.KeyValue{}
		}
		n.constants[id] = attrs
	} else if len(attrs) > entityAttributes {
		d.build(len(attrs) * attributeSize) // The sink copies them for each event.
	}
	return append(dst, attrs...)
}

func (d *decoder) appendInline(dst []attribute.KeyValue, c *cursor, n *node) []attribute.KeyValue {
	if n.role == roleStruct {
		for i := range n.children {
			dst = d.appendField(dst, c, &n.children[i])
		}
	} else if v := d.primitive(c, n.field); v.Type() != attribute.EMPTY {
		dst = append(dst, attribute.KeyValue{Key: n.key, Value: v})
	}
	return dst
}

// expand returns the attributes of a constant: none if the pool lacks it, which
// is how the JVM writes null.
func (d *decoder) expand(n *node, id uint64) []attribute.KeyValue {
	f := n.field
	entry, ok := d.constant(f, id)
	if !ok {
		return nil
	}
	end := entry
	end.skip(f.class, 0)
	d.build(end.at - entry.at) // Each field that names the constant reads it anew.
	switch n.role {
	case roleThread:
		thread := d.thread(f, id)
		return marker.Entity{ID: thread.ID, Name: thread.Name}.AppendAttributes(nil, string(n.key))
	case roleLoader:
		return d.loader(f, id).AppendAttributes(nil, string(n.key))
	case roleClass:
		return []attribute.KeyValue{n.key.String(d.className(f, id))}
	case roleMethod:
		m := d.method(f, id)
		return []attribute.KeyValue{n.key.String(m.name), (n.key + ".descriptor").String(m.descriptor)}
	case roleStack:
		return []attribute.KeyValue{n.key.String(d.stack(f, id).text)}
	}
	return d.appendInline(nil, &entry, n)
}

// constant returns a cursor at the value of the constant that a field names. The id 0
// is null. Any other that the chunk lacks gets a note, and is no damage: a sound
// recording names some stacks that it lacks, which the JDK reads as null.
func (d *decoder) constant(f *field, id uint64) (cursor, bool) {
	at, ok := d.pools[f.class][id]
	if !ok && id != 0 {
		d.noteOnce("left out the field " + f.name + " where it names a constant that the recording lacks")
	}
	return cursor{b: d.chunk.data, at: at}, ok
}
