package record

import (
	"math/bits"
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// A Marker record is a head, and then its type's fields. A KindFinish may have
// the fields twice: as they were at the start, and at the end.
type Marker []byte

const (
	markerFlags  = 1
	markerType   = 2
	markerTime   = 4
	markerThread = 12
	markerFixed  = 20
	// An interval, a begin and a finish go on with these.
	markerEnd = markerFixed
	markerID  = markerEnd + 8

	flagParent    = 1 << 6
	flagUnsampled = 1 << 7
)

// A Text is one of the optional strings of a marker. Its bit in the flags says
// whether it is present.
type Text uint8

// The texts, in the order in which they are stored.
const (
	TextName Text = iota
	TextCategory
	TextWindow
	TextKey
	TextTrack
	// TextStack holds symbol numbers of 4 bytes each, innermost first.
	TextStack
	textCount
)

// Texts are the optional parts of a marker.
type Texts struct {
	present uint8
	size    int
	text    [textCount]string
	// subcategory follows the category.
	subcategory string
}

// Set stores a text. An empty one is left out.
func (t *Texts) Set(which Text, s string) {
	if t.present&(1<<which) != 0 {
		t.present, t.size = t.present&^(1<<which), t.size-4-len(t.text[which])
	}
	if s != "" {
		t.present, t.size, t.text[which] = t.present|1<<which, t.size+4+len(s), s
	}
}

// SetAsync makes the marker asynchronous. It stores an empty key, unless there is a key.
func (t *Texts) SetAsync() {
	if t.present&(1<<TextKey) == 0 {
		t.present, t.size, t.text[TextKey] = t.present|1<<TextKey, t.size+4, ""
	}
}

// Get returns a text, which is empty if it is not set.
func (t *Texts) Get(which Text) string {
	if t.present&(1<<which) == 0 {
		return ""
	}
	return t.text[which]
}

// SetCategory stores the two names of a category, once.
func (t *Texts) SetCategory(category, subcategory string) {
	t.Set(TextCategory, category)
	if category != "" {
		t.subcategory = subcategory
		t.size += 4 + len(subcategory)
	}
}

// A MarkerHead is all of a marker but its texts and fields.
type MarkerHead struct {
	Kind      Kind
	Unsampled bool
	Type      uint16
	// Time is the start, except in a KindEnd.
	Time, End, Thread int64
	ID                uint64

	hasParent bool
	parent    IDs
}

// SetParent names the span that the marker is recorded under.
func (h *MarkerHead) SetParent(ids *IDs, sampled bool) {
	// One id at a time, as Put reads them: the CPU stalls on a load that spans two stores.
	h.parent.Trace = ids.Trace
	h.parent.Span = ids.Span
	h.hasParent, h.Unsampled = true, !sampled
}

// HasParent reports whether [MarkerHead.SetParent] was called.
func (h *MarkerHead) HasParent() bool { return h.hasParent }

func (k Kind) hasEnd() bool { return k == KindInterval || k >= KindBegin }

// Size returns the number of bytes that Put writes.
func (h *MarkerHead) Size(texts *Texts) int {
	n := markerFixed
	if h.Kind.hasEnd() {
		n += 16
	}
	if h.hasParent {
		n += 24
	}
	if texts != nil {
		n += texts.size
	}
	return n
}

// Put writes the head and its texts, which may be nil, and returns the rest of b.
func (h *MarkerHead) Put(b []byte, texts *Texts) []byte {
	var flags uint32
	fixed, rest := b[:markerFixed], b[markerFixed:]
	if h.Kind.hasEnd() {
		le.PutUint64(rest, uint64(h.End))
		le.PutUint64(rest[8:], h.ID)
		rest = rest[16:]
	}
	if h.hasParent {
		*(*trace.TraceID)(rest) = h.parent.Trace
		*(*trace.SpanID)(rest[16:]) = h.parent.Span
		rest, flags = rest[24:], flagParent
	}
	if h.Unsampled {
		flags |= flagUnsampled
	}
	if texts != nil {
		rest, flags = texts.put(rest), flags|uint32(texts.present)
	}
	le.PutUint32(fixed, uint32(h.Kind)|flags<<(8*markerFlags)|uint32(h.Type)<<(8*markerType))
	le.PutUint64(fixed[markerTime:], uint64(h.Time))
	le.PutUint64(fixed[markerThread:], uint64(h.Thread))
	return rest
}

// InstantSize is the size of what PutInstant writes.
const InstantSize = markerFixed + 24

// PutInstant is a short way to write the head of a sampled instant under a span.
func PutInstant(b *[InstantSize]byte, typeNumber uint16, unixNano, thread int64, parent *IDs) {
	le.PutUint32(b[:], uint32(KindInstant)|flagParent<<(8*markerFlags)|uint32(typeNumber)<<(8*markerType))
	le.PutUint64(b[markerTime:], uint64(unixNano))
	le.PutUint64(b[markerThread:], uint64(thread))
	*(*trace.TraceID)(b[markerFixed:]) = parent.Trace
	*(*trace.SpanID)(b[markerFixed+16:]) = parent.Span
}

// BeginSize is the size of what PutBegin writes.
const BeginSize = InstantSize + 16

// PutBegin is a short way to write the head of a sampled begin under a span.
func PutBegin(b *[BeginSize]byte, typeNumber uint16, unixNano, thread int64, id uint64, parent *IDs) {
	le.PutUint32(b[:], uint32(KindBegin)|flagParent<<(8*markerFlags)|uint32(typeNumber)<<(8*markerType))
	le.PutUint64(b[markerTime:], uint64(unixNano))
	le.PutUint64(b[markerThread:], uint64(thread))
	le.PutUint64(b[markerEnd:], 0)
	le.PutUint64(b[markerID:], id)
	*(*trace.TraceID)(b[markerID+8:]) = parent.Trace
	*(*trace.SpanID)(b[markerID+8+16:]) = parent.Span
}

func (t *Texts) put(b []byte) []byte {
	for left := t.present; left != 0; left &= left - 1 {
		which := Text(bits.TrailingZeros8(left))
		b = PutText(b, t.text[which])
		if which == TextCategory {
			b = PutText(b, t.subcategory)
		}
	}
	return b
}

// PutText writes a length of 4 bytes and then s, and returns the rest of b.
func PutText[T string | []byte](b []byte, s T) []byte {
	le.PutUint32(b, uint32(len(s)))
	return b[4+copy(b[4:], s):]
}

// AsMarker returns a record as a marker, if it is one.
func AsMarker(payload []byte) (Marker, bool) {
	m := Marker(payload)
	return m, KindOf(m).IsMarker() && len(m) >= markerFixed && len(m) >= m.textsStart()
}

func (m Marker) parentStart() int {
	if m.Kind().hasEnd() {
		return markerFixed + 16
	}
	return markerFixed
}

func (m Marker) textsStart() int {
	if m[markerFlags]&flagParent != 0 {
		return m.parentStart() + 24
	}
	return m.parentStart()
}

// Kind returns the record's kind.
func (m Marker) Kind() Kind { return Kind(m[0]) }

// Finish turns a KindBegin into the KindFinish that ends at the given time, unless it has
// its end already.
func (m Marker) Finish(unixNano int64) {
	m[0] = byte(KindFinish)
	if le.Uint64(m[markerEnd:]) == 0 {
		le.PutUint64(m[markerEnd:], uint64(unixNano))
	}
}

// ID returns the id of a KindBegin or KindFinish.
func (m Marker) ID() uint64 { return le.Uint64(m[markerID:]) }

// Time returns the marker's first time.
func (m Marker) Time() int64 { return int64(le.Uint64(m[markerTime:])) }

// LastTime returns the marker's last time.
func (m Marker) LastTime() int64 {
	if m.Kind().hasEnd() {
		return max(int64(le.Uint64(m[markerEnd:])), m.Time())
	}
	return m.Time()
}

// Parent returns the span that the marker was recorded under, or zero.
func (m Marker) Parent() IDs {
	if m[markerFlags]&flagParent == 0 {
		return IDs{}
	}
	return idsAt(m[m.parentStart():])
}

// MovedUnder returns a copy of a marker that has a parent, with another.
func (m Marker) MovedUnder(span IDs) Marker {
	moved := slices.Clone(m)
	span.appendTo(moved[:m.parentStart()]) // That overwrites the old ids.
	return moved
}

// IsUnder reports whether the marker was recorded under a span.
func (m Marker) IsUnder(span *IDs) bool {
	if m[markerFlags]&flagParent == 0 {
		return false
	}
	ids := m[m.parentStart():]
	return *(*trace.SpanID)(ids[16:]) == span.Span && *(*trace.TraceID)(ids) == span.Trace
}

// Sampled reports whether the marker is owed to the backend.
func (m Marker) Sampled() bool { return m[markerFlags]&flagUnsampled == 0 }
