// Package spantree is the one analysis of how spans relate: parents, children,
// self time and the critical path.
//
// A [Builder] copies batches of spans into a compact form, and yields a [Tree].
// Every span keeps its own data. Only the analysis repairs what is wrong:
//
//   - A span whose parent is missing, or is itself, is a root.
//   - A cycle is cut above the span in it that starts first.
//   - A span that ends before it starts lasts no time.
//   - So does one without a start. It lies at its end or, without that too, at
//     the start of its trace.
//   - The part of a child that lies outside its parent counts for the child alone.
//   - A span that is the same as another in every field is dropped.
//   - Of different spans with one id, a child belongs to the last that started
//     no later than it did, or else to the first.
//
// Nothing recurses over the tree, so its depth has no limit.
package spantree

import (
	"encoding/binary"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Builder collects spans. The zero value is ready. It must not be copied
// once used, and is not safe for concurrent use.
type Builder struct {
	// Redact, if set before the first Add, chooses by key the attributes whose
	// values are replaced by [redact.Text], wherever they occur.
	Redact func(key string) bool

	pages     [][]record
	count     int
	size      int
	text      strings.Builder // The chunk that bodies are copied to. It never grows.
	scratch   []byte
	keys      *keyTable
	keyIndex  map[string]*keyEntry
	lastKey   *keyEntry
	names     interned[string]
	traceIDs  interned[pcommon.TraceID]
	resources map[string]*Resource
	scopes    map[string]*Scope
	types     map[string]*Scope
}

// A record is a span as it was given. What analysis does not need is encoded
// in the body.
type record struct {
	start, end   pcommon.Timestamp
	id, parentID uint64
	body         string
	resource     *Resource
	scope        *Scope
	trace, name  int32
	kind         ptrace.SpanKind
	status       ptrace.StatusCode
}

const (
	pageRecords = 1 << 12
	chunkBytes  = 1 << 20
)

// Add copies the spans of td. It neither changes td nor keeps it.
func (b *Builder) Add(td ptrace.Traces) {
	if b.keys == nil {
		b.keys, b.keyIndex, b.lastKey = &keyTable{}, map[string]*keyEntry{}, &keyEntry{}
		b.resources, b.scopes, b.types = map[string]*Resource{}, map[string]*Scope{}, map[string]*Scope{}
	}
	for _, rs := range td.ResourceSpans().All() {
		var resource *Resource
		for _, ss := range rs.ScopeSpans().All() {
			// A scope without spans may hold the schema of events.
			scope := b.scope(ss)
			if resource == nil && ss.Spans().Len() > 0 {
				resource = b.resource(rs)
			}
			for _, s := range ss.Spans().All() {
				b.add(s, resource, scope)
			}
		}
	}
}

func (b *Builder) add(s ptrace.Span, resource *Resource, scope *Scope) {
	if b.count%pageRecords == 0 {
		// The first page starts empty, so that a small tree is cheap.
		b.pages = append(b.pages, make([]record, 0, min(b.count, pageRecords)))
	}
	b.scratch = b.appendBody(b.scratch[:0], s)
	id, parentID := s.SpanID(), s.ParentSpanID()
	page := &b.pages[len(b.pages)-1]
	*page = append(*page, record{
		start: s.StartTimestamp(), end: s.EndTimestamp(),
		id: binary.BigEndian.Uint64(id[:]), parentID: binary.BigEndian.Uint64(parentID[:]),
		body:     b.keep(b.scratch),
		resource: resource, scope: scope,
		trace: b.traceIDs.index(s.TraceID()), name: b.names.index(s.Name()),
		kind: s.Kind(), status: s.Status().Code(),
	})
	b.count++
}

// keep copies data to the current chunk.
func (b *Builder) keep(data []byte) string {
	if b.text.Cap()-b.text.Len() < len(data) {
		b.text.Reset()
		b.text.Grow(max(len(data), min(b.size, chunkBytes)))
	}
	from := b.text.Len()
	b.text.Write(data)
	b.size += len(data)
	return b.text.String()[from:]
}

// interned numbers distinct values in the order in which they are first seen.
type interned[T comparable] struct {
	values  []T
	indexes map[T]int32
	last    int32
}

func (t *interned[T]) index(v T) int32 {
	if len(t.values) > 0 && t.values[t.last] == v {
		return t.last
	}
	i, ok := t.indexes[v]
	if !ok {
		if t.indexes == nil {
			t.indexes = map[T]int32{}
		}
		i = int32(len(t.values))
		t.values, t.indexes[v] = append(t.values, v), i
	}
	t.last = i
	return i
}
