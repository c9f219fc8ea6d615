package spantree

import (
	"cmp"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// UnknownService is the service of a resource that names none.
const UnknownService = "unknown_service"

// A Resource says where spans come from. Spans of a tree whose resources are equal
// point to the same Resource, so the pointers can be compared.
type Resource struct {
	// Index numbers the resources from zero, in the order they were first seen.
	Index int
	// Service is service.name, or [UnknownService].
	Service           string
	Attributes        Attributes
	DroppedAttributes uint32
	SchemaURL         string

	hostNumber int64 // Zero until [Tree.NumberHosts] sets it.
}

// A Scope is an instrumentation scope. Spans of a tree whose scopes are equal
// point to the same Scope, so the pointers can be compared.
type Scope struct {
	// Index numbers the scopes from zero, in the order they were first seen.
	Index             int
	Name, Version     string
	Attributes        Attributes
	DroppedAttributes uint32
	SchemaURL         string
}

// Resources returns the resources of the spans, by index.
func (t *Tree) Resources() []*Resource { return t.resources }

// Scopes returns the scopes by index, including the scopes that have no spans.
func (t *Tree) Scopes() []*Scope { return t.scopes }

// TypeScope returns the scope that holds the schema of the event's marker type.
// It returns nil if the event has no marker type, or the tree has no schema for it.
func (t *Tree) TypeScope(e Event) *Scope {
	if len(t.typeScopes) == 0 {
		return nil
	}
	name, ok := e.Attributes.Get(marker.KeyType)
	if !ok {
		return nil
	}
	return t.typeScopes[name.Str()]
}

// internResource returns the Resource of rs, and adds one if no equal resource
// has been seen.
func (b *Builder) internResource(rs ptrace.ResourceSpans) *Resource {
	b.scratch = b.appendResource(b.scratch[:0], rs)
	if known, ok := b.resources[string(b.scratch)]; ok {
		return known
	}
	encoded := b.arena.add(b.scratch)
	d := decoder{encoded, b.keys}
	resource := d.resource()
	resource.Index = len(b.resources)
	service, _ := resource.Attributes.Get("service.name")
	resource.Service = cmp.Or(service.String(), UnknownService)
	b.resources[encoded] = resource
	return resource
}

// internScope returns the Scope of ss, and adds one if no equal scope has been seen.
func (b *Builder) internScope(ss ptrace.ScopeSpans) *Scope {
	b.scratch = b.appendScope(b.scratch[:0], ss)
	if known, ok := b.scopes[string(b.scratch)]; ok {
		return known
	}
	encoded := b.arena.add(b.scratch)
	d := decoder{encoded, b.keys}
	scope := d.scope()
	scope.Index = len(b.scopes)
	b.scopes[encoded] = scope

	_, hasSchema := scope.Attributes.Get(marker.KeySchema)
	if hasSchema && b.typeScopes[scope.Name] == nil {
		b.typeScopes[scope.Name] = scope
	}
	return scope
}
