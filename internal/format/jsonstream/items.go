package jsonstream

import "github.com/go-json-experiment/json/jsontext"

// This file holds a decoder to [format.Limits.MaxItems]. Each element of an array is
// an item of the record that is being read. A record is a top-level value, or an
// element of a list that the reader takes with [Decoder.Records] or [Decoder.Rows].

// A shorter value than these, with its comma, counts as empty.
const (
	leastRecordBytes = 48 // A span's ids and their names take more.
	leastObjectBytes = len(`{"key":"a"},`)
	leastRowBytes    = len(`[0],`)
	// leastElementBytes is for the elements of an array after the first usualElements,
	// since short arrays of small numbers are common.
	leastElementBytes = len(`false,`)
	usualElements     = 10_000
)

// mostNamedMembers is more members than any format gives an object. An object with
// more is a map, and its further members are items.
const mostNamedMembers = 32

// counts are what a decoder has read.
type counts struct {
	// items are those of the current record, and empty those of all the input.
	items, empty int
	// lastValueEnd is the offset at which the last top-level value ended.
	lastValueEnd int64
}

// CountItem counts one more item of the current record. It is for what a reader builds
// of anything but an array's elements. Past the limit the reading ends, with this error.
func (d *Decoder) CountItem() error {
	d.counts.items++
	if d.counts.items <= d.limits.ItemLimit() {
		return nil
	}
	err := d.limits.CheckItems(d.counts.items)
	d.refuse(err)
	return err
}

// refuse ends the reading at a limit, unless err is nil. Nothing more is delivered.
func (d *Decoder) refuse(err error) {
	if err == nil || d.err != nil {
		return
	}
	d.err = err
	if !d.isDocument() {
		d.src.err = err
	}
}

// noteSize counts the value that began at start as empty, if it took under least bytes.
func (d *Decoder) noteSize(start int64, least int) {
	if size := d.dec.InputOffset() - start; size > 0 && size < int64(least) {
		d.counts.empty++
		d.refuse(d.limits.CheckEmptyItems(d.counts.empty))
	}
}

// endValue follows a top-level value.
func (d *Decoder) endValue() {
	d.noteSize(d.counts.lastValueEnd, leastObjectBytes)
	d.counts.items, d.counts.lastValueEnd = 0, d.dec.InputOffset()
}

// Records is [Decoder.Array] for a list of any length, whose elements are records of
// their own: spans, or what holds spans.
func (d *Decoder) Records() func(func() bool) {
	return func(yield func() bool) {
		if !d.enter('[', "an array") {
			return
		}
		outer := d.counts.items
		for d.more() {
			start := d.dec.InputOffset()
			d.counts.items = 0
			if !yield() {
				return
			}
			d.noteSize(start, leastRecordBytes)
		}
		d.counts.items = outer
	}
}

// Rows is [Decoder.Array] for a column or the rows of a profile's table. There may be
// more of them than of items, and each is a record of its own.
func (d *Decoder) Rows() func(func() bool) {
	return func(yield func() bool) {
		if !d.enter('[', "an array") {
			return
		}
		outer := d.counts.items
		for rows := 1; d.more(); rows++ {
			if rows > d.limits.ItemLimit() {
				d.refuse(d.limits.CheckRows(rows))
			}
			start, kind := d.dec.InputOffset(), d.Kind()
			d.counts.items = 0
			if d.err != nil || !yield() {
				return
			}
			if kind == jsontext.KindBeginArray || kind == jsontext.KindBeginObject {
				d.noteSize(start, leastRowBytes)
			}
		}
		d.counts.items = outer
	}
}
