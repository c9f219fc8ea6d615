package jfr

import (
	"bytes"
	"strconv"
)

// metadata describes the types of a chunk's events and constants.
type metadata struct {
	// raw is the record without its times, to tell that the next chunk's is the same.
	raw     []byte
	classes map[uint64]*class
}

// A class is a type of event, constant or field.
type class struct {
	name   string
	kind   kind
	fields []field
	event  bool
	// simple says that the class stands for its only field.
	simple     bool
	label      string
	categories []string
	// informs is set for the events that the first pass learns from.
	informs func(*lesson, *event)
}

type kind uint8

const (
	kindStruct kind = iota
	kindBoolean
	kindByte
	kindChar
	kindShort
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
)

var kinds = map[string]kind{
	"boolean": kindBoolean, "byte": kindByte, "char": kindChar, "short": kindShort, "int": kindInt,
	"long": kindLong, "float": kindFloat, "double": kindDouble, "java.lang.String": kindString,
}

// A field is a member of a class. A pooled one holds the id of a constant.
type field struct {
	name, label             string
	class                   *class
	array, pooled, unsigned bool
	unit                    unit
}

// An element is a node of the tree that a metadata record holds.
type element struct {
	name       string
	attributes []string // Keys and values in turn.
	children   []element
}

func (e *element) get(key string) string {
	for i := 0; i < len(e.attributes); i += 2 {
		if e.attributes[i] == key {
			return e.attributes[i+1]
		}
	}
	return ""
}

func (e *element) id(key string) uint64 {
	id, _ := strconv.ParseUint(e.get(key), 10, 64) // No class has the id zero.
	return id
}

func skipMetadataHeader(c *cursor) {
	c.varint() // start
	c.varint() // duration
	c.varint() // id
}

func skipMetadata(c *cursor) {
	skipMetadataHeader(c)
	names := c.count()
	for i := 0; i < names && !c.failed; i++ {
		c.skipString()
	}
	skipElement(c, names, 0)
}

func skipElement(c *cursor, names, depth int) {
	if c.varint() >= uint64(names) || depth == maxNesting {
		c.fail()
	}
	for n := 2 * c.count(); n > 0 && !c.failed; n-- {
		if c.varint() >= uint64(names) {
			c.fail()
		}
	}
	for n := c.count(); n > 0 && !c.failed; n-- {
		skipElement(c, names, depth+1)
	}
}

// admitsMetadata reports whether valid metadata, after its header, is within the limit on items.
func (f *file) admitsMetadata(c cursor) bool {
	items := c.count()
	for range items {
		c.skipString()
	}
	// Elements follow each other in the bytes, each before its children.
	for left := 1; left > 0; left-- {
		c.varint() // name
		attributes := c.count()
		for range 2 * attributes {
			c.varint()
		}
		children := c.count()
		left += children
		items += attributes + children
		if attributes+children == 0 {
			f.emptyElements++
		}
	}
	return f.passes(f.limits.CheckItems(items)) && f.passes(f.limits.CheckEmptyItems(f.emptyElements))
}

// readElement reads what skipElement has found valid.
func readElement(c *cursor, names []string) element {
	e := element{name: names[c.varint()]}
	e.attributes = make([]string, 2*c.count())
	for i := range e.attributes {
		e.attributes[i] = names[c.varint()]
	}
	e.children = make([]element, c.count())
	for i := range e.children {
		e.children[i] = readElement(c, names)
	}
	return e
}

// metadataAt returns the metadata at an offset, or nil if there is none that is valid.
func (f *file) metadataAt(c *chunk, at int, before *metadata) *metadata {
	if at < headerSize || f.err != nil {
		return nil
	}
	body, typ, _ := c.frame(at)
	if trial := body; typ != typeMetadata || !c.check(&trial, typ, false) {
		return nil
	}
	skipMetadataHeader(&body)
	raw := body.b[body.at:]
	if before != nil && bytes.Equal(raw, before.raw) {
		return before
	}
	if !f.admitsMetadata(body) {
		return nil
	}
	names := make([]string, body.count())
	for i := range names {
		names[i] = body.text()
	}
	if body.failed {
		return nil
	}
	root := readElement(&body, names)
	for _, section := range root.children {
		if section.name == "metadata" {
			return newMetadata(raw, section.children)
		}
	}
	return nil
}

func newMetadata(raw []byte, declarations []element) *metadata {
	m := &metadata{raw: raw, classes: map[uint64]*class{}}
	classes := make([]class, len(declarations))
	for i, e := range declarations {
		name := e.get("name")
		isEvent := e.get("superType") == "jdk.jfr.Event"
		classes[i] = class{name: name, kind: kinds[name], event: isEvent, informs: informant(name)}
		if id := e.id("id"); e.name == "class" && id != 0 {
			m.classes[id] = &classes[i]
		}
	}
	for i, e := range declarations {
		t := &classes[i]
		for _, member := range e.children {
			if member.name == "field" {
				t.fields = append(t.fields, m.newField(&member))
			} else if name := m.annotation(&member); name == "jdk.jfr.Label" {
				t.label = member.get("value")
			} else if name == "jdk.jfr.Category" {
				t.categories = member.values()
			}
		}
		t.simple = e.get("simpleType") == "true" && len(t.fields) == 1
		t.event = t.event && t.kind == kindStruct && len(t.fields) > 0 && t.fields[0].isLong()
	}
	return m
}

// values returns the items of an annotation's array: value-0, value-1 and so on.
func (e *element) values() []string {
	const most = 16
	var values []string
	for len(values) < most {
		v := e.get("value-" + strconv.Itoa(len(values)))
		if v == "" {
			break
		}
		values = append(values, v)
	}
	return values
}

// annotation returns the name of the annotation that e is, or "".
func (m *metadata) annotation(e *element) string {
	if t := m.classes[e.id("class")]; e.name == "annotation" && t != nil {
		return t.name
	}
	return ""
}

func (m *metadata) newField(e *element) field {
	f := field{
		name: e.get("name"), class: m.classes[e.id("class")],
		array: e.get("dimension") == "1", pooled: e.get("constantPool") == "true",
	}
	if f.class == nil {
		f.class = &class{} // No value of it is valid.
	}
	for _, a := range e.children {
		switch name := m.annotation(&a); name {
		case "jdk.jfr.Label":
			f.label = a.get("value")
		case "jdk.jfr.Unsigned":
			f.unsigned = true
		default:
			if u, ok := units[annotated{name, a.get("value")}]; ok {
				f.unit = u
			}
		}
	}
	return f
}

func (f *field) isLong() bool { return f.class.kind == kindLong && !f.array && !f.pooled }
