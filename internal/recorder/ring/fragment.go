package ring

import (
	"cmp"
	"slices"
)

// A fragment starts with its record's number (8 bytes), the record's length and
// its own offset in it (4 each).
const fragmentHeader = 16

// writeFragments writes a record that is too large for one chunk. The last
// fragment stands for it in every count.
func (b *Buffer) writeFragments(class Class, payload []byte) bool {
	part := le.AppendUint64(make([]byte, 0, b.largestWhole), b.fragmented.Add(1))
	part = le.AppendUint32(part, uint32(len(payload)))
	for offset := 0; offset < len(payload); {
		end := min(len(payload), offset+b.largestWhole-fragmentHeader)
		partClass := fragment
		if end == len(payload) {
			partClass |= class
		}
		if !b.writeWhole(partClass, append(le.AppendUint32(part, uint32(offset)), payload[offset:end]...)) {
			return false
		}
		offset = end
	}
	return true
}

// A joiner puts fragments together, in whatever order they come.
type joiner struct {
	pending map[uint64]*parts
}

type parts struct {
	list []part
	size int
	// last is the final fragment, once it has come.
	last *Record
	age  int
}

type part struct {
	offset int
	data   []byte
}

// add returns r, or the record that r completes. It reports false while
// fragments are missing.
func (j *joiner) add(r Record) (Record, bool) {
	if r.Class&fragment == 0 {
		return r, true
	}
	if len(r.Payload) <= fragmentHeader {
		return r, false
	}
	number, total := le.Uint64(r.Payload), int(le.Uint32(r.Payload[8:]))
	added := part{int(le.Uint32(r.Payload[12:])), slices.Clone(r.Payload[fragmentHeader:])}
	p := j.pending[number]
	if p == nil {
		if j.pending == nil {
			j.pending = map[uint64]*parts{}
		}
		p = new(parts)
		j.pending[number] = p
	}
	p.list, p.size, p.age = append(p.list, added), p.size+len(added.data), 0
	if added.offset+len(added.data) == total {
		p.last = &Record{nil, r.Position, r.Class &^ fragment, r.Acknowledged}
	}
	if p.size < total || p.last == nil {
		return r, false
	}
	delete(j.pending, number)
	return p.join()
}

func (p *parts) join() (Record, bool) {
	slices.SortFunc(p.list, func(a, b part) int { return cmp.Compare(a.offset, b.offset) })
	whole := *p.last
	whole.Payload = make([]byte, 0, p.size)
	for _, part := range p.list {
		if part.offset != len(whole.Payload) {
			return whole, false
		}
		whole.Payload = append(whole.Payload, part.data...)
	}
	return whole, true
}

// expire gives up records that have gained no fragment in several calls, and
// counts those whose last fragment had come: nobody else will count them. One
// without it waits longer, as its writer may be blocked.
func (j *joiner) expire(all bool) (lost Counts) {
	for number, p := range j.pending {
		p.age++
		if !all && p.age < 64 && (p.last == nil || p.age < 3) {
			continue
		}
		if p.last != nil {
			lost = lost.Plus(p.last.Class.counts())
		}
		delete(j.pending, number)
	}
	return lost
}
