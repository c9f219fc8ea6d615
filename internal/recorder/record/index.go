package record

import (
	"cmp"
	"slices"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// An Index follows an open span as it grows, and knows which of its names, statuses and
// attributes later ones have replaced. So the span can be rid of those without being parsed.
// The zero value is that of a span with no fields.
type Index struct {
	name, status stretch
	// Seen has every key. An attribute whose key was new to it need not be noted.
	Seen wire.KeyFilter
	// keys has an entry for each key in the span's first listed bytes, in the order in which
	// they first came. It is brought up to date only when a key may be a repeat.
	keys   []keyPlaces
	listed int
	// byText has the place in keys of those past the first fewKeys.
	byText map[string]int

	// replaced are the fields that no longer count. The first wiped of them have been wiped.
	replaced []stretch
	wiped    int
	// repeatsKey says that an attribute is among them.
	repeatsKey bool
}

// A stretch is some bytes of a span.
type stretch struct{ start, end uint32 }

// keyPlaces are the first and the last attribute with one key.
type keyPlaces struct {
	hash        uint32
	first, last stretch
}

// fewKeys is how many keys are searched without a map.
const fewKeys = 128

// Reset returns to a span with no fields.
func (x *Index) Reset() {
	x.name, x.status = stretch{}, stretch{}
	x.Seen, x.keys, x.replaced = wire.KeyFilter{}, x.keys[:0], x.replaced[:0]
	x.listed, x.wiped, x.repeatsKey = 0, 0, false
	if x.byText != nil {
		*x = Index{}
	}
}

// Rebuild makes this the index of a span that has been rewritten.
func (x *Index) Rebuild(s Span) {
	x.Reset()
	end := len(s.Head())
	for f := range wire.Fields(s.Fields()) {
		start := end
		end += len(f.Whole)
		switch f.Tag {
		case wire.SpanName:
			x.NoteName(s[:end], start)
		case wire.SpanStatus:
			x.NoteStatus(s[:end], start)
		case wire.SpanAttribute:
			x.NoteAttribute(s[:end], start, string(wire.AttributeKey(f.Content)))
		}
	}
}

// HasReplaced reports whether the span has a field that no longer counts.
func (x *Index) HasReplaced() bool { return len(x.replaced) > 0 }

// NoteName says that the span ends in a name, from an offset on.
func (x *Index) NoteName(s Span, start int) { x.replace(&x.name, start, len(s)) }

// NoteStatus says that the span ends in a status, from an offset on.
func (x *Index) NoteStatus(s Span, start int) { x.replace(&x.status, start, len(s)) }

func (x *Index) replace(field *stretch, start, end int) {
	if field.end > 0 {
		x.replaced = append(x.replaced, *field)
	}
	*field = stretch{uint32(start), uint32(end)}
}

// NoteAttribute says that the span ends in an attribute, from an offset on, with a key as
// it was encoded. It reports whether the key is new.
func (x *Index) NoteAttribute(s Span, start int, key string) (isNew bool) {
	if x.Seen.Add(key) {
		return true
	}
	x.listKeys(s[:start])
	x.listed = len(s)
	if known := x.find(s, key); known != nil {
		x.replace(&known.last, start, len(s))
		x.repeatsKey = true
		return false
	}
	x.addKey(s, start, len(s))
	return true
}

// listKeys adds the attributes that have not been listed. Each of those has a new key.
func (x *Index) listKeys(s Span) {
	for start := max(x.listed, spanFixed); start < len(s); {
		tag, _, size := wire.Next(s[start:])
		if tag == wire.SpanAttribute {
			x.addKey(s, start, start+size)
		}
		start += size
	}
}

func (x *Index) addKey(s Span, start, end int) {
	key, field := keyOf(s[start:end]), stretch{uint32(start), uint32(end)}
	if len(x.keys) >= fewKeys {
		if x.byText == nil {
			x.byText = map[string]int{}
		}
		x.byText[string(key)] = len(x.keys)
	}
	x.keys = append(x.keys, keyPlaces{hashKey(key), field, field})
}

// find returns nil for a key that is new.
func (x *Index) find(s Span, key string) *keyPlaces {
	hash := hashKey(key)
	for i := range min(len(x.keys), fewKeys) {
		if known := &x.keys[i]; known.hash == hash && string(keyOf(s[known.last.start:known.last.end])) == key {
			return known
		}
	}
	if i, isKnown := x.byText[key]; isKnown {
		return &x.keys[i]
	}
	return nil
}

// hashKey looks at a few bytes of a key. A collision costs only a comparison.
func hashKey[T string | []byte](k T) uint32 {
	n := len(k)
	if n == 0 {
		return 0
	}
	return uint32(n) ^ uint32(k[0])<<5 ^ uint32(k[n/2])<<11 ^ uint32(k[n*3/4])<<17 ^ uint32(k[n-1])<<24
}

// Wipe calls wipe for each value that has been replaced since the last call. With zeros in
// the place of those, the span still settles to the same.
func (x *Index) Wipe(s Span, wipe func(start, end int)) {
	for _, field := range x.replaced[x.wiped:] {
		tag, start, end := wire.Next(s[field.start:field.end])
		value := s[field.start:][start:end]
		if tag == wire.SpanAttribute {
			_, value, _ = wire.SplitAttribute(value)
		}
		at := cap(s) - cap(value)
		wipe(at, at+len(value))
	}
	x.wiped = len(x.replaced)
}

// A cut takes a field out of a span, and may put another in its place.
type cut struct{ out, in stretch }

// Compact removes the fields that no longer count, in place. An attribute stays where its
// key came first, with the value that came last. The index is then of no more use.
func (x *Index) Compact(s Span) Span {
	if len(x.replaced) == 1 && !x.repeatsKey { // As when a server span has been named for its route.
		return append(s[:x.replaced[0].start], s[x.replaced[0].end:]...)
	}
	cuts := make([]cut, 0, 8)
	for _, field := range x.replaced {
		cuts = append(cuts, cut{out: field})
	}
	if x.repeatsKey {
		cuts = x.addMoves(cuts)
	}
	// Of two cuts at one place, the one that puts a field there comes first.
	slices.SortFunc(cuts, func(a, b cut) int {
		return cmp.Or(cmp.Compare(a.out.start, b.out.start), cmp.Compare(b.in.end, a.in.end))
	})

	// The new tail is put together behind the old one, and then moved down.
	tailStart, oldEnd := cuts[0].out.start, uint32(len(s))
	read := tailStart
	for _, c := range cuts {
		if c.out.start >= read {
			s = append(s, s[read:c.out.start]...)
			s = append(s, s[c.in.start:c.in.end]...)
			read = c.out.end
		}
	}
	s = append(s, s[read:oldEnd]...)
	return append(s[:tailStart], s[oldEnd:]...)
}

// addMoves adds the cuts that move the last value of each key to the place of its first.
func (x *Index) addMoves(cuts []cut) []cut {
	for _, key := range x.keys {
		if key.first != key.last {
			cuts = append(cuts, cut{out: key.first, in: key.last}, cut{out: key.last})
		}
	}
	return cuts
}
