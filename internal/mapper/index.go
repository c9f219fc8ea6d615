package mapper

import (
	"slices"

	"go.opentelemetry.io/otel/trace"
)

// A spanIndex is a map whose keys are spans. The markers of a trace tend to
// arrive and leave together, so looking the trace up first, and remembering it,
// saves most of the cache misses of one large map.
type spanIndex[V any] struct {
	traces    map[trace.TraceID]*traceIndex[V]
	lastTrace trace.TraceID
	last      *traceIndex[V] // nil if lastTrace has no entries
}

// A traceIndex is a list while it is short, and then a map.
type traceIndex[V any] struct {
	few  []indexEntry[V]
	many map[trace.SpanID]V
}

type indexEntry[V any] struct {
	id    trace.SpanID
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

func (x *spanIndex[V]) empty() bool { return len(x.traces) == 0 }

// find returns the index of the span's trace, and the span's place in its list or -1.
func (x *spanIndex[V]) find(span spanRef) (*traceIndex[V], int) {
	if span.trace != x.lastTrace {
		x.lastTrace, x.last = span.trace, x.traces[span.trace]
	}
	if x.last == nil {
		return nil, -1
	}
	for i := range x.last.few {
		if x.last.few[i].id == span.id {
			return x.last, i
		}
	}
	return x.last, -1
}

func (x *spanIndex[V]) get(span spanRef) (v V) {
	switch t, i := x.find(span); {
	case i >= 0:
		return t.few[i].value
	case t != nil && t.many != nil:
		return t.many[span.id]
	}
	return v
}

func (x *spanIndex[V]) put(span spanRef, v V) {
	t, i := x.find(span)
	if t == nil {
		if x.traces == nil {
			x.traces = map[trace.TraceID]*traceIndex[V]{}
		}
		t = &traceIndex[V]{}
		x.traces[span.trace], x.last = t, t
	}
	switch {
	case i >= 0:
		t.few[i].value = v
	case t.many != nil:
		t.many[span.id] = v
	case len(t.few) < maxFew:
		t.few = append(roomForMore(t.few), indexEntry[V]{span.id, v})
	default:
		t.many = map[trace.SpanID]V{span.id: v}
		for _, e := range t.few {
			t.many[e.id] = e.value
		}
		t.few = nil
	}
}

func (x *spanIndex[V]) remove(span spanRef) {
	t, i := x.find(span)
	if t == nil {
		return
	}
	if i >= 0 {
		last := len(t.few) - 1
		t.few[i], t.few[last] = t.few[last], indexEntry[V]{}
		t.few = t.few[:last]
	}
	if delete(t.many, span.id); len(t.few)+len(t.many) == 0 {
		delete(x.traces, span.trace)
		x.last = nil
	}
}

// recent is a map that keeps at least the last limit entries put, and at most
// twice as many. A limit of zero keeps all.
type recent[K comparable, V any] struct {
	limit      int
	young, old map[K]V
}

func (r *recent[K, V]) get(k K) (V, bool) {
	v, ok := r.young[k]
	if !ok {
		v, ok = r.old[k]
	}
	return v, ok
}

func (r *recent[K, V]) put(k K, v V) {
	if r.limit > 0 && len(r.young) >= r.limit {
		clear(r.old)
		r.young, r.old = r.old, r.young
	}
	if r.young == nil {
		r.young = map[K]V{}
	}
	r.young[k] = v
}

// recentDigests is a set that forgets as recent does. Every marker span is
// looked up in it, and a bare table costs one cache miss where a map costs several.
type recentDigests struct {
	limit      int
	young, old digestTable
}

func (r *recentDigests) has(d digest) bool { return r.young.has(d) || r.old.has(d) }

// add reports whether d is new.
func (r *recentDigests) add(d digest) bool {
	if r.has(d) {
		return false
	}
	if r.limit > 0 && r.young.count >= r.limit {
		clear(r.old.slots)
		r.young, r.old = digestTable{slots: r.old.slots}, r.young
	}
	r.young.add(d)
	return true
}

// A digestTable is probed linearly, and is at most half full. Zero is an empty slot.
type digestTable struct {
	slots []digest
	count int
}

func (t *digestTable) slot(d digest) *digest {
	mask := digest(len(t.slots) - 1)
	i := d & mask
	for t.slots[i] != 0 && t.slots[i] != d {
		i = (i + 1) & mask
	}
	return &t.slots[i]
}

func (t *digestTable) has(d digest) bool { return t.count > 0 && *t.slot(d) != 0 }

func (t *digestTable) add(d digest) {
	if t.count++; 2*t.count > len(t.slots) {
		old := t.slots
		t.slots = make([]digest, max(2*len(old), 64))
		for _, known := range old {
			*t.slot(known) = known
		}
	}
	*t.slot(d) = d
}
