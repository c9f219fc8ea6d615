package ring

import (
	"cmp"
	"slices"
)

// The offsets in a fragment's payload.
const (
	// atRecordNumber has the 8-byte number that a record's fragments share.
	atRecordNumber = 0
	// atRecordLength has the length of the record's whole payload.
	atRecordLength = 8
	// atFragmentOffset has the place of this fragment's data in that payload.
	atFragmentOffset   = 12
	fragmentHeaderSize = 16
)

// writeFragments writes a record that is too large to be written whole. The last
// fragment stands for the record in every count.
func (b *Buffer) writeFragments(class Class, payload []byte) bool {
	header := make([]byte, fragmentHeaderSize, b.largestWhole)
	le.PutUint64(header[atRecordNumber:], b.lastFragmented.Add(1))
	le.PutUint32(header[atRecordLength:], uint32(len(payload)))
	room := b.largestWhole - fragmentHeaderSize
	for offset := 0; offset < len(payload); offset += room {
		end := min(offset+room, len(payload))
		fragmentClass := fragmentBit | class&unsampledBit
		if end == len(payload) {
			fragmentClass |= class
		}
		le.PutUint32(header[atFragmentOffset:], uint32(offset))
		if !b.writeWhole(fragmentClass, append(header, payload[offset:end]...)) {
			return false
		}
	}
	return true
}

// recordNumber returns the number that a fragment shares with its record's others.
func recordNumber(fragmentPayload []byte) uint64 { return le.Uint64(fragmentPayload[atRecordNumber:]) }

// A joiner puts fragments together, in whatever order they come. The zero value
// is ready for use.
type joiner struct {
	// partial has the records that still lack a fragment, by their numbers.
	partial map[uint64]*partialRecord
}

// A partialRecord is the fragments of one record that have come so far.
type partialRecord struct {
	fragments []fragment
	// size is the sum of the fragments' data.
	size int
	// head is the record without its payload. It is nil until the last fragment
	// has come, since only that one has the record's class and position.
	head *Record
	// idleCalls counts the calls of expire since a fragment came.
	idleCalls int
}

type fragment struct {
	offset int
	data   []byte
}

// add returns r if it is no fragment, or else the record that r completes. It
// reports false while fragments are missing. It does not keep r's payload.
func (j *joiner) add(r Record) (Record, bool) {
	if !r.Class.isFragment() {
		return r, true
	}
	if len(r.Payload) <= fragmentHeaderSize {
		return r, false
	}
	number := recordNumber(r.Payload)
	length := int(le.Uint32(r.Payload[atRecordLength:]))
	offset := int(le.Uint32(r.Payload[atFragmentOffset:]))
	data := slices.Clone(r.Payload[fragmentHeaderSize:])

	p := j.partialRecord(number)
	p.fragments = append(p.fragments, fragment{offset, data})
	p.size += len(data)
	p.idleCalls = 0
	if offset+len(data) == length {
		p.head = &Record{Position: r.Position, Class: r.Class &^ fragmentBit, Acks: r.Acks}
	}
	if p.size < length || p.head == nil {
		return r, false
	}
	delete(j.partial, number)
	return p.join()
}

// partialRecord returns the record with a number, which it adds if need be.
func (j *joiner) partialRecord(number uint64) *partialRecord {
	if p := j.partial[number]; p != nil {
		return p
	}
	if j.partial == nil {
		j.partial = map[uint64]*partialRecord{}
	}
	p := new(partialRecord)
	j.partial[number] = p
	return p
}

// join reports false if the fragments overlap or leave a hole, as only those of
// a damaged recording do.
func (p *partialRecord) join() (Record, bool) {
	slices.SortFunc(p.fragments, func(a, b fragment) int { return cmp.Compare(a.offset, b.offset) })
	whole := *p.head
	whole.Payload = make([]byte, 0, p.size)
	for _, f := range p.fragments {
		if f.offset != len(whole.Payload) {
			return whole, false
		}
		whole.Payload = append(whole.Payload, f.data...)
	}
	return whole, true
}

// The calls of expire after which a record that gains no fragment is given up.
// One that lacks its last fragment waits longer, as its writer may be blocked.
const (
	maxIdleWithLastFragment    = 3
	maxIdleWithoutLastFragment = 64
)

// expire gives up the records that have gained no fragment in several calls, and
// returns their counts.
func (j *joiner) expire() (lost Counts) {
	for number, p := range j.partial {
		p.idleCalls++
		limit := maxIdleWithoutLastFragment
		if p.head != nil {
			limit = maxIdleWithLastFragment
		}
		if p.idleCalls >= limit {
			lost = lost.Plus(p.counts())
			delete(j.partial, number)
		}
	}
	return lost
}

// expireAll gives up every record that lacks a fragment, and returns their counts.
func (j *joiner) expireAll() (lost Counts) {
	for _, p := range j.partial {
		lost = lost.Plus(p.counts())
	}
	clear(j.partial)
	return lost
}

// counts returns what giving up the record adds to the losses. That is nothing
// if its last fragment has not come: the record is counted where that one is lost.
// Nor is a record lost that the first destination has.
func (p *partialRecord) counts() Counts {
	if p.head == nil || p.head.Acks.Has(0) {
		return Counts{}
	}
	return p.head.Class.Counts()
}
