package filter

import (
	"iter"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/spantree"
	"github.com/spanmark/spanmark/marker"
)

const batchSpans = 1024

// A Hold keeps batches until whole traces can be judged, and gives some back.
// The zero value is ready.
type Hold struct {
	spans spantree.Builder
	// schemas has the scope of each marker type. An event needs that of its
	// type, which may have no span to bring it along.
	schemas map[string]pcommon.InstrumentationScope
}

// Add copies td.
func (h *Hold) Add(td ptrace.Traces) {
	h.spans.Add(td)
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			if _, known := h.schemas[ss.Scope().Name()]; known || !hasSchema(ss) {
				continue
			}
			if h.schemas == nil {
				h.schemas = map[string]pcommon.InstrumentationScope{}
			}
			scope := pcommon.NewInstrumentationScope()
			ss.Scope().CopyTo(scope)
			h.schemas[scope.Name()] = scope
		}
	}
}

// Tree returns the tree of all that was added.
func (h *Hold) Tree() *spantree.Tree { return h.spans.Build() }

// Batches yields the spans of traces, which are from [Hold.Tree].
func (h *Hold) Batches(traces []spantree.Trace) iter.Seq[ptrace.Traces] {
	spans := func(yield func(spantree.Span) bool) {
		for _, t := range traces {
			for s := range t.Spans() {
				if !yield(s) {
					return
				}
			}
		}
	}
	return func(yield func(ptrace.Traces) bool) {
		for td := range spantree.Batches(spans, batchSpans) {
			if len(h.schemas) > 0 {
				h.addSchemas(td)
			}
			if !yield(td) {
				return
			}
		}
	}
}

func (h *Hold) addSchemas(td ptrace.Traces) {
	added := map[string]bool{}
	missing := ptrace.NewScopeSpansSlice()
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for typ := range eventTypes(ss) {
				if scope, ok := h.schemas[typ]; ok && !added[typ] {
					added[typ] = true
					scope.CopyTo(missing.AppendEmpty().Scope())
				}
			}
		}
		missing.MoveAndAppendTo(rs.ScopeSpans())
	}
}

func eventTypes(ss ptrace.ScopeSpans) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, s := range ss.Spans().All() {
			for _, e := range s.Events().All() {
				if typ, ok := e.Attributes().Get(marker.KeyType); ok && !yield(typ.Str()) {
					return
				}
			}
		}
	}
}

func hasSchema(ss ptrace.ScopeSpans) bool {
	_, ok := ss.Scope().Attributes().Get(marker.KeySchema)
	return ok
}
