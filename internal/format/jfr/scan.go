package jfr

import (
	"cmp"
	"strconv"
)

// Each try at finding a record in junk can read far before it fails, so a search
// gives up once it has read its chunk this many times over.
const maxRereads = 32

// findMetadata returns the metadata that the header points to or, in a damaged
// chunk, the last that is whole: each flush that brings new types writes all of
// them again.
func (f *file) findMetadata(c *chunk, before *metadata) *metadata {
	at := int(min(be.Uint64(c.data[atMetadata:]), uint64(len(c.data))))
	if m := f.metadataAt(c, at, before); m != nil || f.err != nil {
		return m
	}
	var last *metadata
	for at, patience := headerSize, maxRereads*len(c.data); at < len(c.data) && patience > 0; at++ {
		body, typ, next := c.frame(at)
		if typ != typeMetadata {
			continue
		}
		if !c.check(&body, typ, false) {
			patience -= body.at - at
			continue
		}
		last, at = cmp.Or(f.metadataAt(c, at, before), last), next-1
	}
	return last
}

// describe gives each chunk its metadata, and returns those that have some. One
// that has lost its own borrows the nearest before it, or else the first.
func (f *file) describe(chunks []*chunk) []*chunk {
	var first, nearest *metadata
	for _, c := range chunks {
		c.types = f.findMetadata(c, nearest)
		first, nearest = cmp.Or(first, c.types), cmp.Or(c.types, nearest)
	}
	if f.err != nil {
		return nil
	}
	nearest = first
	for _, c := range chunks {
		if first == nil {
			const unreadable = "the chunk has no whole metadata, without which its %d bytes cannot be read"
			f.damaged(c.offset, unreadable, len(c.data))
		} else if c.types == nil && !c.cut {
			f.damaged(c.offset, "the chunk has no whole metadata; read it with that of another")
		}
		c.types = cmp.Or(c.types, nearest)
		nearest = c.types
	}
	if first == nil {
		return nil
	}
	return chunks
}

// scan checks every record of the chunk, and indexes its constants.
func (f *file) scan(c *chunk) {
	patience := maxRereads * len(c.data)
	from := headerSize
	for at := from; at < len(c.data); {
		body, typ, next := c.frame(at)
		framed := !body.failed
		if c.check(&body, typ, true) {
			if t := c.types.classes[typ]; typ > typeCheckpoint && t.informs != nil {
				c.informative = append(c.informative, at)
			}
			at = next
			continue
		}
		c.sound = append(c.sound, stretch{from, at})
		patience -= body.at - at
		from = c.resume(at+1, &patience)
		if !c.cut || from < len(c.data) {
			f.damaged(c.offset+at, "%s; skipped %d bytes to byte %d", c.fault(typ, framed), from-at, c.offset+from)
		}
		at = from
	}
	c.sound = append(c.sound, stretch{from, len(c.data)})
}

func (c *chunk) fault(typ uint64, framed bool) string {
	switch t := c.types.classes[typ]; {
	case !framed:
		return "a record's size does not fit its chunk"
	case typ == typeMetadata:
		return "invalid metadata"
	case typ == typeCheckpoint:
		return "invalid constant pool, so events may lack stacks and names"
	case t == nil || !t.event:
		return "no event has type " + strconv.FormatUint(typ, 10)
	default:
		return "invalid " + t.name + " event"
	}
}

// resume returns the first offset from which several records in a row are
// valid, or the end of the chunk.
func (c *chunk) resume(from int, patience *int) int {
	const row = 3
	for ; from < len(c.data) && *patience > 0; from++ {
		at := from
		for valid := 0; ; valid++ {
			if valid == row || at == len(c.data) {
				return from
			}
			body, typ, next := c.frame(at)
			ok := c.check(&body, typ, false)
			*patience -= body.at - at
			if !ok {
				break
			}
			at = next
		}
	}
	return len(c.data)
}

// check reports whether a record is of a known type and fills its size exactly.
// If told to, it adds a checkpoint's constants to the pools as it goes.
func (c *chunk) check(body *cursor, typ uint64, index bool) bool {
	if body.failed {
		return false
	}
	switch typ {
	case typeMetadata:
		skipMetadata(body)
	case typeCheckpoint:
		c.checkpoint(body, index)
	default:
		t := c.types.classes[typ]
		if t == nil || !t.event {
			return false
		}
		body.skip(t, 0)
	}
	return !body.failed && body.at == len(body.b)
}

func (c *chunk) checkpoint(body *cursor, index bool) {
	body.varint() // start
	body.varint() // duration
	body.varint() // distance to the checkpoint before
	body.byte()   // purpose
	for range body.count() {
		t := c.types.classes[body.varint()]
		if t == nil || body.failed {
			body.fail()
			return
		}
		n := body.count()
		if index && c.pools[t] == nil {
			c.pools[t] = map[uint64]int{}
		}
		pool := c.pools[t]
		for range n {
			id := body.varint()
			at := body.at
			body.skip(t, 0)
			if body.failed {
				return
			}
			// As in the JDK, the first of two constants with one id holds.
			if _, known := pool[id]; index && !known {
				pool[id] = at
			}
		}
	}
}
