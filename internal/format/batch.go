package format

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

const (
	batchSpans = 1024
	// lookBack bounds the search for a resource or a scope to join. Past it,
	// one is merely repeated.
	lookBack = 16
	// maxCompared is the most attributes that are compared, which takes quadratic time.
	maxCompared = 256
)

// A Batcher gathers the spans of a format that gives each its own resource and
// scope into batches that share them.
type Batcher struct {
	Sink  Sink
	batch ptrace.Traces
	spans int
	// large has the batch's copy of each resource that is too large to compare.
	large map[pcommon.Map]ptrace.ScopeSpansSlice
}

// Add moves the spans of scope into the batch, under a copy of resource.
func (b *Batcher) Add(resource pcommon.Map, scope ptrace.ScopeSpans) error {
	return b.AddWithSchema(resource, "", scope)
}

// AddWithSchema is [Batcher.Add] for a resource that has a schema URL.
func (b *Batcher) AddWithSchema(resource pcommon.Map, schemaURL string, scope ptrace.ScopeSpans) error {
	if b.spans == 0 {
		b.batch, b.large = ptrace.NewTraces(), map[pcommon.Map]ptrace.ScopeSpansSlice{}
	}
	b.spans += scope.Spans().Len()
	join(b.scopesOf(resource, schemaURL), scope)
	if b.spans < batchSpans {
		return nil
	}
	return b.Flush()
}

// Flush hands on what is held.
func (b *Batcher) Flush() error {
	if b.spans == 0 {
		return nil
	}
	b.spans = 0
	return b.Sink.Traces(b.batch)
}

func (b *Batcher) scopesOf(resource pcommon.Map, schemaURL string) ptrace.ScopeSpansSlice {
	if scopes, ok := b.large[resource]; ok {
		return scopes
	}
	all := b.batch.ResourceSpans()
	for i := max(0, all.Len()-lookBack); i < all.Len(); i++ {
		if all.At(i).SchemaUrl() == schemaURL && isSame(all.At(i).Resource().Attributes(), resource) {
			return all.At(i).ScopeSpans()
		}
	}
	rs := all.AppendEmpty()
	rs.SetSchemaUrl(schemaURL)
	resource.CopyTo(rs.Resource().Attributes())
	if resource.Len() > maxCompared {
		b.large[resource] = rs.ScopeSpans()
	}
	return rs.ScopeSpans()
}

func isSame(a, b pcommon.Map) bool { return a.Len() <= maxCompared && a.Equal(b) }

func join(all ptrace.ScopeSpansSlice, ss ptrace.ScopeSpans) {
	for i := max(0, all.Len()-lookBack); i < all.Len(); i++ {
		a, b := all.At(i).Scope(), ss.Scope()
		if a.Name() == b.Name() && a.Version() == b.Version() &&
			all.At(i).SchemaUrl() == ss.SchemaUrl() && isSame(a.Attributes(), b.Attributes()) {
			ss.Spans().MoveAndAppendTo(all.At(i).Spans())
			return
		}
	}
	ss.MoveTo(all.AppendEmpty())
}
