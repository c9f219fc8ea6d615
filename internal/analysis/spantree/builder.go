package spantree

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Builder collects spans. The zero value is ready. It must not be copied
// once used, and is not safe for concurrent use.
type Builder struct {
	// pages holds the spans in the order in which they were added. Every page but
	// the last has spansPerPage spans. A single slice would copy them all as it grew.
	pages     [][]storedSpan
	spanCount int

	arena   stringArena // Holds the encoded form of every span, resource and scope.
	scratch []byte      // Holds one encoded item on its way to the arena.

	names    internTable[string]
	traceIDs internTable[pcommon.TraceID]

	// The first Add sets the fields from here on.

	keys       *keyTable
	keysByName map[string]*keyEntry
	lastKey    *keyEntry // The key that was encoded last, or a blank entry before the first.

	resources  map[string]*Resource // By encoded form.
	scopes     map[string]*Scope    // By encoded form.
	typeScopes map[string]*Scope    // By scope name, the first scope that has a marker type's schema.
}

// A storedSpan is a span as it was given, with nothing repaired. It never changes.
//
// Equal names, trace ids, resources and scopes are stored once for each Builder,
// so == on two of its storedSpans compares every field of the spans.
type storedSpan struct {
	start, end   pcommon.Timestamp
	id, parentID uint64 // The ids' bytes, read as big-endian. A parentID of 0 means no parent.
	body         string // The fields that analysis does not need; see encode.go.
	resource     *Resource
	scope        *Scope
	traceIndex   int32 // An index into Builder.traceIDs.
	nameIndex    int32 // An index into Builder.names.
	kind         ptrace.SpanKind
	status       ptrace.StatusCode
}

const spansPerPage = 1 << 12

// Add copies the spans of td. It neither changes td nor keeps it.
func (b *Builder) Add(td ptrace.Traces) {
	if b.keys == nil {
		b.initTables()
	}
	for _, rs := range td.ResourceSpans().All() {
		var resource *Resource
		for _, ss := range rs.ScopeSpans().All() {
			// A scope is stored even without spans, since it may hold the schema of
			// events. A resource is stored only if it has spans.
			scope := b.internScope(ss)
			if resource == nil && ss.Spans().Len() > 0 {
				resource = b.internResource(rs)
			}
			for _, s := range ss.Spans().All() {
				b.addSpan(s, resource, scope)
			}
		}
	}
}

func (b *Builder) initTables() {
	b.keys = &keyTable{}
	b.keysByName = map[string]*keyEntry{}
	b.lastKey = &keyEntry{}
	b.resources = map[string]*Resource{}
	b.scopes = map[string]*Scope{}
	b.typeScopes = map[string]*Scope{}
}

func (b *Builder) addSpan(s ptrace.Span, resource *Resource, scope *Scope) {
	if b.spanCount%spansPerPage == 0 {
		// The first page starts with no capacity, so that a small tree is cheap.
		capacity := min(b.spanCount, spansPerPage)
		b.pages = append(b.pages, make([]storedSpan, 0, capacity))
	}
	b.scratch = b.appendBody(b.scratch[:0], s)
	page := &b.pages[len(b.pages)-1]
	*page = append(*page, storedSpan{
		start:      s.StartTimestamp(),
		end:        s.EndTimestamp(),
		id:         packSpanID(s.SpanID()),
		parentID:   packSpanID(s.ParentSpanID()),
		body:       b.arena.add(b.scratch),
		resource:   resource,
		scope:      scope,
		traceIndex: b.traceIDs.intern(s.TraceID()),
		nameIndex:  b.names.intern(s.Name()),
		kind:       s.Kind(),
		status:     s.Status().Code(),
	})
	b.spanCount++
}

// packSpanID returns a number that sorts as the id's bytes do.
func packSpanID(id pcommon.SpanID) uint64 { return binary.BigEndian.Uint64(id[:]) }

func unpackSpanID(packed uint64) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], packed)
	return id
}
