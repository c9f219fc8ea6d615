package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// An index finds what is held, by trace first. The markers of a trace tend to
// arrive and leave together, so remembering the last trace saves most of the
// cache misses that large maps would cost.
type index struct {
	families  map[trace.TraceID]*family
	lastTrace trace.TraceID
	last      *family // nil if lastTrace has none
	// parents counts the spans that have lanes under them.
	parents int
}

// A family is what is held of one trace, or of none.
type family struct {
	under  table[trace.SpanID, []*lane]
	named  table[trace.SpanID, *record]
	tracks table[digest, *track]
}

// find returns a trace's family, or nil.
func (x *index) find(id trace.TraceID) *family {
	if id != x.lastTrace {
		x.lastTrace, x.last = id, x.families[id]
	}
	return x.last
}

// open returns a trace's family, which it makes if there is none.
func (x *index) open(id trace.TraceID) *family {
	if x.find(id) == nil {
		if x.families == nil {
			x.families = map[trace.TraceID]*family{}
		}
		x.last = &family{}
		x.families[id] = x.last
	}
	return x.last
}

// tidy forgets the family that was found last, if it is empty.
func (x *index) tidy() {
	if f := x.last; f.under.empty() && f.named.empty() && f.tracks.empty() {
		delete(x.families, x.lastTrace)
		x.last = nil
	}
}

// under returns the lanes whose markers were recorded under a span.
func (x *index) under(span spanRef) []*lane {
	if f := x.find(span.trace); f != nil {
		return f.under.get(span.id)
	}
	return nil
}

func (x *index) setUnder(span spanRef, lanes []*lane) {
	f := x.open(span.trace)
	if len(f.under.get(span.id)) > 0 {
		x.parents--
	}
	if len(lanes) > 0 {
		x.parents++
		f.under.put(span.id, lanes)
		return
	}
	f.under.remove(span.id)
	x.tidy()
}

// named returns the record that came with an id, or nil.
func (x *index) named(span spanRef) *record {
	if f := x.find(span.trace); f != nil {
		return f.named.get(span.id)
	}
	return nil
}

// name gives a record its id, unless another has that.
func (x *index) name(r *record) {
	if f := x.open(r.ties.self.trace); f.named.get(r.ties.self.id) == nil {
		f.named.put(r.ties.self.id, r)
	}
}

// unname undoes name, and reports whether the record had its id.
func (x *index) unname(r *record) bool {
	if x.named(r.ties.self) != r {
		return false
	}
	x.last.named.remove(r.ties.self.id)
	x.tidy()
	return true
}

func (x *index) track(key trackKey) *track {
	if f := x.find(key.trace); f != nil {
		return f.tracks.get(key.digest)
	}
	return nil
}

func (x *index) addTrack(t *track) { x.open(t.key.trace).tracks.put(t.key.digest, t) }

func (x *index) removeTrack(t *track) {
	x.open(t.key.trace).tracks.remove(t.key.digest)
	x.tidy()
}

// A table is a list while it is short, and then a map.
type table[K comparable, V any] struct {
	few  []tableEntry[K, V]
	many *crowd[K, V]
}

// A crowd is a map that is not empty, with the most that it has held.
type crowd[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

type tableEntry[K comparable, V any] struct {
	key   K
	value V
}

const maxFew = 32

// roomForMore grows a list that gets a second item straight to eight, rather
// than in three steps.
func roomForMore[T any](list []T) []T {
	if len(list) == 1 {
		return slices.Grow(list, 7)
	}
	return list
}

func (t *table[K, V]) empty() bool { return len(t.few) == 0 && t.many == nil }

// place returns that of a key in the list, or -1.
func (t *table[K, V]) place(key K) int {
	for i := range t.few {
		if t.few[i].key == key {
			return i
		}
	}
	return -1
}

func (t *table[K, V]) get(key K) (v V) {
	if t.many != nil {
		return t.many.entries[key]
	}
	if i := t.place(key); i >= 0 {
		return t.few[i].value
	}
	return v
}

func (t *table[K, V]) put(key K, v V) {
	switch i := t.place(key); {
	case i >= 0:
		t.few[i].value = v
	case t.many != nil:
		t.many.entries[key] = v
		t.many.peak = max(t.many.peak, len(t.many.entries))
	case len(t.few) < maxFew:
		t.few = append(roomForMore(t.few), tableEntry[K, V]{key, v})
	default:
		t.many = &crowd[K, V]{map[K]V{key: v}, maxFew + 1}
		for _, e := range t.few {
			t.many.entries[e.key] = e.value
		}
		t.few = nil
	}
}

func (t *table[K, V]) remove(key K) {
	if t.many != nil {
		delete(t.many.entries, key)
		t.shrink()
	} else if i := t.place(key); i >= 0 {
		last := len(t.few) - 1
		t.few[i], t.few[last] = t.few[last], tableEntry[K, V]{}
		t.few = t.few[:last]
	}
}

// shrink rebuilds a map that is nearly empty. A map never gives memory back, and
// one open start can keep its trace's tables for minutes.
func (t *table[K, V]) shrink() {
	old := t.many
	if len(old.entries) > old.peak/16 {
		return
	}
	t.many = nil
	for key, v := range old.entries {
		t.put(key, v)
	}
}
