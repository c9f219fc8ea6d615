package jsonstream

import (
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/format/logscan"
)

// A Decoder reads the parts of one JSON value.
type Decoder struct {
	dec    jsontext.Decoder
	limits format.Limits
	// err is the first failure in the current top-level value.
	err error
	// scratch holds the last string that had escapes.
	scratch []byte
	counts  counts

	// src is set for records, and nil for a document.
	src *source
	// found is the record being read, unless that comes straight from src.
	found *logscan.Record
	// sink takes the warnings. A document may have none.
	sink format.Sink
	// hugeNames says that the current top-level value has a very long path to a field.
	hugeNames bool
}

// reset starts afresh on r. Programs write text as they find it, lone surrogates
// included, and some write a key twice.
func (d *Decoder) reset(r io.Reader) {
	d.err, d.found, d.hugeNames = nil, nil, false
	d.counts.items, d.counts.lastValueEnd = 0, 0
	d.dec.Reset(r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

func (d *Decoder) isDocument() bool { return d.src == nil }

// Stop ends the reading with err, unless that is nil.
func (d *Decoder) Stop(err error) {
	if d.err == nil {
		d.err = err
	}
}

// Failed reports whether the rest of the top-level value is lost.
func (d *Decoder) Failed() bool { return d.err != nil }

// Offset returns the position after what was read last.
func (d *Decoder) Offset() int64 {
	switch {
	case d.isDocument():
		return d.dec.InputOffset()
	case d.found != nil:
		return d.found.Offset
	}
	return d.src.offset()
}

// Kind returns the kind of the next value, or 0 after a failure.
func (d *Decoder) Kind() jsontext.Kind {
	if d.err != nil {
		return 0
	}
	kind := d.dec.PeekKind()
	if kind == 0 {
		d.token()
	}
	return kind
}

// token consumes one token, and checks the depth that it leads to.
func (d *Decoder) token() {
	_, d.err = d.dec.ReadToken()
	if d.err != nil {
		return
	}
	switch depth := d.dec.StackDepth(); {
	case depth == 0:
		d.endValue()
	case depth > d.limits.MaxDepth:
		d.refuse(d.limits.CheckDepth(depth))
	}
}

// Raw returns the next value as it is written, or nil after a failure. The bytes
// are valid until the next read. The value's depth is not checked.
func (d *Decoder) Raw() jsontext.Value {
	if d.err != nil {
		return nil
	}
	var raw jsontext.Value
	raw, d.err = d.dec.ReadValue()
	return raw
}

// Skip passes over the next value. In a record it goes token by token, so the
// limits hold inside the value. In a document, most of which may be skipped, it
// takes the value whole, which is several times faster.
func (d *Decoder) Skip() {
	if d.isDocument() {
		d.Raw()
		return
	}
	depth := d.dec.StackDepth()
	for d.err == nil {
		d.token()
		if d.dec.StackDepth() <= depth {
			return
		}
	}
}

// enter consumes the opening of a value of that kind, or else all the value.
func (d *Decoder) enter(kind jsontext.Kind, name string) bool {
	got := d.Kind()
	if got == kind {
		d.token()
		return d.err == nil
	}
	d.Skip()
	if got != 'n' && d.err == nil {
		d.Damagef("found another kind of value where %s belongs", name)
	}
	return false
}

// more reports whether the object or array goes on, and otherwise leaves it.
func (d *Decoder) more() bool {
	if kind := d.Kind(); kind == '}' || kind == ']' {
		d.token()
		return false
	}
	return d.err == nil
}

// Object yields the names of an object's members. Null has none. The loop must
// consume each value. A loop that breaks leaves the decoder inside the object.
// A name is valid until the next read, of which [Decoder.Kind] is one.
func (d *Decoder) Object() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if !d.enter('{', "an object") {
			return
		}
		for members := 1; d.more(); members++ {
			if members > mostNamedMembers && d.CountItem() != nil {
				return
			}
			name := d.scalar()
			if d.err != nil || !yield(name) {
				return
			}
		}
	}
}

// Array runs its loop once for each element, on the terms of [Decoder.Object].
// The elements count as items of the current record: see [Decoder.Records].
func (d *Decoder) Array() func(func() bool) {
	return func(yield func() bool) {
		if !d.enter('[', "an array") {
			return
		}
		for elements := 1; d.more() && d.CountItem() == nil; elements++ {
			start, kind := d.dec.InputOffset(), d.Kind()
			if !yield() {
				return
			}
			if kind == jsontext.KindBeginObject {
				d.noteSize(start, leastObjectBytes)
			} else if elements > usualElements {
				d.noteSize(start, leastElementBytes)
			}
		}
	}
}
