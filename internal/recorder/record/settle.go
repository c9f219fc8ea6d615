package record

import (
	"encoding/binary"

	"github.com/spanmark/spanmark/internal/otlp/wire"
)

// SpanCounts are numbers of a span's attributes, events and links.
type SpanCounts struct{ Attributes, Events, Links int }

// Unlimited are limits that drop nothing.
var Unlimited = SpanCounts{-1, -1, -1}

// A Settler applies the SDK's rules to a span's fields. It keeps its memory
// between calls.
type Settler struct {
	attributes, events, links [][]byte
	places                    map[string]int
}

// Append appends s to dst with each field once, and returns how many of each it
// kept. The last name and status win. An attribute stays where its key was first
// set, with the last value; keys past the limit are dropped. The newest events
// and links are kept. A negative limit sets none. What is dropped is added to
// the span's counts of that.
func (t *Settler) Append(dst []byte, s Span, limits SpanCounts) (Span, SpanCounts) {
	t.attributes, t.events, t.links = t.attributes[:0], t.events[:0], t.links[:0]
	clear(t.places)
	var name, status []byte
	var dropped SpanCounts
	dst = append(dst, s[:spanFixed]...)
	for f := range wire.Fields(s[spanFixed:]) {
		switch f.Tag {
		case wire.SpanName:
			name = f.Whole
		case wire.SpanStatus:
			status = f.Whole
		case wire.SpanAttribute:
			if !t.setAttribute(f, limits.Attributes) {
				dropped.Attributes++
			}
		case wire.SpanEvent:
			t.events = append(t.events, f.Whole)
		case wire.SpanLink:
			t.links = append(t.links, f.Whole)
		case wire.SpanDroppedAttributes:
			dropped.Attributes += count(f)
		case wire.SpanDroppedEvents:
			dropped.Events += count(f)
		case wire.SpanDroppedLinks:
			dropped.Links += count(f)
		default:
			dst = append(dst, f.Whole...)
		}
	}
	events, links := newest(t.events, limits.Events), newest(t.links, limits.Links)
	for _, fields := range [...][][]byte{{name}, t.attributes, events, links, {status}} {
		for _, f := range fields {
			dst = append(dst, f...)
		}
	}
	dst = wire.AppendCount(dst, wire.SpanDroppedAttributes, dropped.Attributes)
	dst = wire.AppendCount(dst, wire.SpanDroppedEvents, dropped.Events+len(t.events)-len(events))
	dst = wire.AppendCount(dst, wire.SpanDroppedLinks, dropped.Links+len(t.links)-len(links))
	return dst, SpanCounts{len(t.attributes), len(events), len(links)}
}

// fewAttributes is how many are searched without an index.
const fewAttributes = 32

func (t *Settler) setAttribute(f wire.Field, limit int) bool {
	key := wire.AttributeKey(f.Content)
	for i, have := range t.attributes[:min(len(t.attributes), fewAttributes)] {
		if string(keyOf(have)) == string(key) {
			t.attributes[i] = f.Whole
			return true
		}
	}
	if i, ok := t.places[string(key)]; ok {
		t.attributes[i] = f.Whole
		return true
	}
	if len(t.attributes) == limit {
		return false
	}
	if len(t.attributes) >= fewAttributes {
		if t.places == nil {
			t.places = map[string]int{}
		}
		t.places[string(key)] = len(t.attributes)
	}
	t.attributes = append(t.attributes, f.Whole)
	return true
}

func keyOf(attribute []byte) []byte {
	_, n := binary.Uvarint(attribute[1:])
	return wire.AttributeKey(attribute[1+n:])
}

func count(f wire.Field) int {
	n, _ := binary.Uvarint(f.Whole[1:])
	return int(uint32(n))
}

func newest(fields [][]byte, limit int) [][]byte {
	if limit < 0 {
		return fields
	}
	return fields[max(len(fields)-limit, 0):]
}
