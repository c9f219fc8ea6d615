package record

import "github.com/spanmark/spanmark/internal/otlp/wire"

// A Wiper follows an open span as it grows, and finds the values that later ones have
// replaced: names, statuses and those of attributes. With zeros in their place the
// span still settles to the same. The zero value is at the start of a span.
type Wiper struct {
	// read is how many bytes of the span's fields have been looked at.
	read int
	// withAttributes says that attributes were among them.
	withAttributes bool

	name, status stretch
	// attributes has the last value of each key.
	attributes map[string]stretch
}

// A stretch is some bytes of a span.
type stretch struct{ start, end int }

// Reset returns to the start of a span.
func (w *Wiper) Reset() {
	if w.read > 0 {
		*w = Wiper{}
	}
}

// Wipe calls wipe for each value that has been replaced since the last call. It looks
// at attributes only once it has been told that a key may have come twice.
func (w *Wiper) Wipe(s Span, mayRepeatKey bool, wipe func(start, end int)) {
	if mayRepeatKey && !w.withAttributes {
		*w = Wiper{withAttributes: true, attributes: map[string]stretch{}}
	}
	replace := func(old stretch, value []byte) stretch {
		if old.end > old.start {
			wipe(old.start, old.end)
		}
		start := cap(s) - cap(value)
		return stretch{start, start + len(value)}
	}
	for f := range wire.Fields(s.Fields()[w.read:]) {
		switch {
		case f.Tag == wire.SpanName:
			w.name = replace(w.name, f.Content)
		case f.Tag == wire.SpanStatus:
			w.status = replace(w.status, f.Content)
		case f.Tag == wire.SpanAttribute && w.withAttributes:
			key, value, _ := wire.SplitAttribute(f.Content)
			w.attributes[string(key)] = replace(w.attributes[string(key)], value)
		}
	}
	w.read = len(s.Fields())
}
