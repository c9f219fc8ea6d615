package spantree

import (
	"encoding/binary"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/marker"
)

// UnknownService is the service of a resource that names none.
const UnknownService = "unknown_service"

// A Resource is shared by all spans of a tree that have an equal one.
type Resource struct {
	// Index numbers the resources from zero, in the order they were first seen.
	Index int
	// Service is service.name, or [UnknownService].
	Service           string
	Attributes        Attributes
	DroppedAttributes uint32
	SchemaURL         string
}

// A Scope is shared by all spans of a tree that have an equal one.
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

// Scopes returns the scopes, those without spans too, by index.
func (t *Tree) Scopes() []*Scope { return t.scopes }

// TypeScope returns the scope that holds the schema of an event that was a
// typed marker, or nil.
func (t *Tree) TypeScope(e Event) *Scope {
	if len(t.types) == 0 {
		return nil
	}
	name, ok := e.Attributes.Get(marker.KeyType)
	if !ok {
		return nil
	}
	return t.types[name.Str()]
}

func (b *Builder) resource(rs ptrace.ResourceSpans) *Resource {
	b.scratch = b.appendOrigin(b.scratch[:0], rs.Resource().Attributes(), rs.Resource().DroppedAttributesCount(), rs.SchemaUrl())
	if r, ok := b.resources[string(b.scratch)]; ok {
		return r
	}
	encoded := b.keep(b.scratch)
	d := decoder{encoded, b.keys}
	r := &Resource{Index: len(b.resources), Service: UnknownService}
	r.Attributes, r.DroppedAttributes, r.SchemaURL = d.attributes(), d.uint32(), d.text()
	if name, _ := r.Attributes.Get("service.name"); name.String() != "" {
		r.Service = name.String()
	}
	b.resources[encoded] = r
	return r
}

func (b *Builder) scope(ss ptrace.ScopeSpans) *Scope {
	scope := ss.Scope()
	b.scratch = b.appendOrigin(b.scratch[:0], scope.Attributes(), scope.DroppedAttributesCount(), ss.SchemaUrl())
	b.scratch = appendText(appendText(b.scratch, scope.Name()), scope.Version())
	if s, ok := b.scopes[string(b.scratch)]; ok {
		return s
	}
	encoded := b.keep(b.scratch)
	d := decoder{encoded, b.keys}
	s := &Scope{Index: len(b.scopes)}
	s.Attributes, s.DroppedAttributes, s.SchemaURL = d.attributes(), d.uint32(), d.text()
	s.Name, s.Version = d.text(), d.text()
	b.scopes[encoded] = s
	if _, typed := s.Attributes.Get(marker.KeySchema); typed && b.types[s.Name] == nil {
		b.types[s.Name] = s
	}
	return s
}

func (b *Builder) appendOrigin(dst []byte, attrs pcommon.Map, dropped uint32, schemaURL string) []byte {
	dst = b.appendAttributes(dst, attrs)
	dst = binary.AppendUvarint(dst, uint64(dropped))
	return appendText(dst, schemaURL)
}
