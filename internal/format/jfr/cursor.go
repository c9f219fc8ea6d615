package jfr

import (
	"encoding/binary"
	"strings"
	"unicode/utf16"
)

var be = binary.BigEndian

// A cursor reads values from b. Once it has failed it stays failed and reads
// zeros, so a caller checks once, at the end.
type cursor struct {
	b      []byte
	at     int
	failed bool
}

func (c *cursor) fail() { c.b, c.failed = c.b[:c.at], true }

func (c *cursor) take(n int) []byte {
	if n > len(c.b)-c.at {
		c.fail()
		return make([]byte, n)
	}
	c.at += n
	return c.b[c.at-n : c.at]
}

func (c *cursor) byte() byte {
	if c.at == len(c.b) {
		c.failed = true
		return 0
	}
	c.at++
	return c.b[c.at-1]
}

// varint reads up to nine bytes: eight of seven bits, then one of eight.
func (c *cursor) varint() uint64 {
	var v uint64
	for shift := 0; shift < 56; shift += 7 {
		b := c.byte()
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	return v | uint64(c.byte())<<56
}

// count reads the number of items that follow. Each takes at least a byte, so
// the result is safe to allocate and to loop over.
func (c *cursor) count() int {
	n := c.varint()
	if n > uint64(len(c.b)-c.at) {
		c.fail()
		return 0
	}
	return int(n)
}

// The first byte of a string.
const (
	stringNull = iota
	stringEmpty
	stringPooled
	stringUTF8
	stringUTF16
	stringLatin1
)

func (c *cursor) skipString() {
	switch c.byte() {
	case stringNull, stringEmpty:
	case stringPooled:
		c.varint()
	case stringUTF8, stringLatin1:
		c.take(c.count())
	case stringUTF16:
		for range c.count() {
			c.varint()
		}
	default:
		c.fail()
	}
}

// text reads a string that is written in place. Null reads as "".
func (c *cursor) text() string {
	switch c.byte() {
	case stringNull, stringEmpty:
	case stringUTF8:
		return strings.ToValidUTF8(string(c.take(c.count())), "\uFFFD")
	case stringLatin1:
		raw := c.take(c.count())
		var s strings.Builder
		s.Grow(len(raw))
		for _, b := range raw {
			s.WriteRune(rune(b))
		}
		return s.String()
	case stringUTF16:
		units := make([]uint16, c.count())
		for i := range units {
			units[i] = uint16(c.varint())
		}
		return string(utf16.Decode(units))
	default:
		c.fail()
	}
	return ""
}

// maxNesting bounds structures within structures. The JDK's go two deep; a type
// that contains itself would never end.
const maxNesting = 16

// skipField passes over the value of a field.
func (c *cursor) skipField(f *field, depth int) {
	n := 1
	if f.array {
		n = c.count()
	}
	for ; n > 0 && !c.failed; n-- {
		if f.pooled {
			c.varint()
		} else {
			c.skip(f.class, depth)
		}
	}
}

// skip passes over a value of a class. It takes at least one byte, or fails.
func (c *cursor) skip(t *class, depth int) {
	switch t.kind {
	case kindBoolean, kindByte:
		c.byte()
	case kindChar, kindShort, kindInt, kindLong:
		c.varint()
	case kindFloat:
		c.take(4)
	case kindDouble:
		c.take(8)
	case kindString:
		c.skipString()
	case kindStruct:
		if len(t.fields) == 0 || depth == maxNesting {
			c.fail()
		}
		for i := 0; i < len(t.fields) && !c.failed; i++ {
			c.skipField(&t.fields[i], depth+1)
		}
	}
}
