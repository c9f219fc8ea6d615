package jfr

import (
	"cmp"
	"iter"
	"strings"

	"github.com/spanmark/spanmark/marker"
)

// This file reads the constants that the JDK gives a meaning. Their fields
// differ between releases, so each is found by name.

// A member is a field of a structure, with a cursor at its value.
type member struct {
	*field
	value cursor
}

// members yields the fields of the structure at c, and passes over it.
func members(c *cursor, t *class) iter.Seq[member] {
	return func(yield func(member) bool) {
		for i := range t.fields {
			if !yield(member{&t.fields[i], *c}) {
				return
			}
			c.skipField(&t.fields[i], 0)
		}
	}
}

// membersOf yields the fields of the constant that f names, if there is one.
func (d *decoder) membersOf(f *field, id uint64) iter.Seq[member] {
	entry, ok := d.constant(f, id)
	if !ok || f.class.kind != kindStruct {
		return func(func(member) bool) {}
	}
	return members(&entry, f.class)
}

func (m member) integer() int64 { return m.value.integer(m.class.kind, m.unsigned) }

// refers reports whether the member names one constant of the given role.
func (m member) refers(to role) bool { return m.pooled && !m.array && namedRoles[m.class.name] == to }

// text returns a member that is a string, or names a symbol that holds one.
func (d *decoder) text(m member) string {
	if m.pooled {
		entry, ok := d.constant(m.field, m.value.varint())
		if !ok {
			return ""
		}
		m.value = entry
		if m.class.simple {
			m.field = &m.class.fields[0]
		}
		if m.class.kind == kindString && entry.b[entry.at] != stringPooled {
			return d.pooledText(entry)
		}
	}
	if m.class.kind != kindString || m.array {
		return ""
	}
	s, _ := d.string(&m.value, m.field)
	return s
}

// thread identifies a thread by its Java id, since virtual threads have no
// other. The JVM's own threads have none, and take their OS id, negated so that
// the two kinds cannot collide.
func (d *decoder) thread(f *field, id uint64) marker.Thread {
	thread, ok := d.threads[id]
	if ok {
		return thread
	}
	var java, os marker.Thread
	for m := range d.membersOf(f, id) {
		switch m.name {
		case "javaThreadId":
			java.ID = m.integer()
		case "javaName":
			java.Name = d.text(m)
		case "osThreadId":
			os.ID = -m.integer()
		case "osName":
			os.Name = d.text(m)
		}
	}
	thread = marker.Thread{ID: cmp.Or(java.ID, os.ID), Name: cmp.Or(java.Name, os.Name)}
	if thread.ID == noThread.ID {
		thread = noThread
	}
	d.threads[id] = thread
	return thread
}

// loader identifies a class loader by its constant's id, which is the same in
// every chunk.
func (d *decoder) loader(f *field, id uint64) marker.Entity {
	e := marker.Entity{ID: int64(id), Parent: d.jvm.loaderParents[int64(id)]}
	for m := range d.membersOf(f, id) {
		if m.name == "name" {
			e.Name = d.text(m)
		} else if m.name == "type" && m.refers(roleClass) {
			e.Type = d.className(m.field, m.value.varint())
		}
	}
	return e
}

func (d *decoder) className(f *field, id uint64) string {
	name, ok := d.classes[id]
	if ok {
		return name
	}
	for m := range d.membersOf(f, id) {
		if m.name == "name" {
			if internal := d.text(m); d.build(len(internal)) {
				name = strings.ReplaceAll(internal, "/", ".")
			}
		}
	}
	d.classes[id] = name
	return name
}

type method struct {
	// name includes the class and its package. class is without the package.
	name, class, descriptor string
}

func (d *decoder) method(f *field, id uint64) method {
	found, ok := d.methods[id]
	if ok {
		return found
	}
	var class, name string
	for m := range d.membersOf(f, id) {
		switch {
		case m.name == "type" && m.refers(roleClass):
			class = d.className(m.field, m.value.varint())
		case m.name == "name":
			name = d.text(m)
		case m.name == "descriptor":
			found.descriptor = d.text(m)
		}
	}
	found.name = cmp.Or(name, "(unknown)")
	if class != "" && d.build(textSize(class, name)) {
		found.name, found.class = class+"."+found.name, simpleName(class)
	}
	d.methods[id] = found
	return found
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

type stack struct {
	text      string
	truncated bool
}

func (d *decoder) stack(f *field, id uint64) stack {
	s, ok := d.stacks[id]
	if ok || d.err != nil {
		return s
	}
	for m := range d.membersOf(f, id) {
		if m.name == "truncated" {
			s.truncated = m.value.byte() != 0
		} else if m.name == "frames" && m.array && !m.pooled && m.class.kind == kindStruct {
			s.text = d.frames(m)
		}
	}
	d.stacks[id] = s
	return s
}

// frames writes a stack. A recording names no source files, so the place of a
// line is its class.
func (d *decoder) frames(list member) string {
	const punctuation = len("\n\t:65535\n")
	frames, size := d.scratch[:0], 0
	count := list.value.count()
	if !d.passes(d.limits.CheckItems(count)) {
		return ""
	}
	for range count {
		var called method
		var line int64
		for m := range members(&list.value, list.class) {
			if m.name == "method" && m.refers(roleMethod) {
				called = d.method(m.field, m.value.varint())
			} else if m.name == "lineNumber" {
				line = m.integer()
			}
		}
		frame := marker.Frame{Function: called.name}
		if line > 0 {
			frame.File, frame.Line = called.class, int(line)
		}
		frames, size = append(frames, frame), size+textSize(frame.Function, frame.File)+punctuation
	}
	d.scratch = frames
	if !d.build(size) {
		return ""
	}
	return frames.String()
}
