package mapper

import (
	"encoding/json"
	"math"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/spanmark/spanmark/internal/otlp/attrconv"
	"github.com/spanmark/spanmark/marker"
)

// A process is a resource. Two with the same attributes are the same.
type process struct {
	digest    digest
	resource  pcommon.Resource
	schemaURL string
	// size is at least what the resource takes as OTLP.
	size int
	// last is the latest time known.
	last int64
}

// A scope is an instrumentation scope.
type scope struct {
	scope     pcommon.InstrumentationScope
	schemaURL string
	// schema is nil unless the scope stands for a marker type.
	schema *marker.Schema
	// variants are the scopes that renaming has made of this one.
	variants []*scope
}

// A catalog holds one copy of each process, scope and shape. It is only a
// cache: records keep what they refer to when it is emptied.
type catalog struct {
	rules     Rules
	processes map[digest]*process
	declared  map[*marker.Process]*process
	scopes    map[digest]*scope
	types     map[*marker.Schema]*scope
	shapes    map[shapeKey]*shape
	guesses   [64]*shape
	// size estimates the bytes in the maps.
	size int
}

const (
	// entrySize is about what a catalog's entry takes besides its text.
	entrySize = 400
	// maxCatalogSize is the most that a catalog grows to, if it lives long.
	maxCatalogSize = 4 << 20
)

// untyped is the scope of untyped markers and of synthetic spans. It has no
// schema, and so never changes.
var untyped = func() *scope {
	s := &scope{scope: pcommon.NewInstrumentationScope()}
	s.scope.SetName("github.com/spanmark/spanmark/markermap")
	return s
}()

func newCatalog(rules Rules) catalog {
	return catalog{
		rules:     rules,
		processes: map[digest]*process{},
		declared:  map[*marker.Process]*process{},
		scopes:    map[digest]*scope{},
		types:     map[*marker.Schema]*scope{},
		shapes:    map[shapeKey]*shape{},
	}
}

// mapDigest does not depend on the order of the attributes.
func mapDigest(m pcommon.Map) (sum digest, size int) {
	for k, v := range m.All() {
		text := v.AsString()
		sum += digest(v.Type()).withText(k).withText(text)
		size += len(k) + len(text) + attributeSize
	}
	return sum, size
}

func (c *catalog) processOf(p *marker.Process) *process {
	if known := c.declared[p]; known != nil {
		return known
	}
	resource, schemaURL := pcommon.NewResource(), ""
	if p != nil {
		attrconv.Put(resource.Attributes(), AppendPortable(nil, p.Attributes))
		schemaURL = validText(p.SchemaURL)
	}
	c.declared[p] = c.resource(resource, schemaURL)
	c.size += entrySize
	return c.declared[p]
}

func (c *catalog) resource(r pcommon.Resource, schemaURL string) *process {
	d, size := mapDigest(r.Attributes())
	p := c.processes[d]
	if p == nil {
		p = &process{digest: d, resource: pcommon.NewResource(), schemaURL: schemaURL, size: size + len(schemaURL), last: math.MinInt64}
		r.CopyTo(p.resource)
		c.processes[d] = p
		c.size += entrySize + size
	}
	return p
}

func (c *catalog) scopeOf(schema *marker.Schema) *scope {
	if schema == nil {
		return untyped
	}
	s := c.types[schema]
	if s == nil {
		s = &scope{scope: pcommon.NewInstrumentationScope()}
		s.scope.SetName(validText(schema.Type))
		c.size += entrySize + s.setSchema(schema)
		c.types[schema] = s
	}
	return s
}

func (s *scope) setSchema(schema *marker.Schema) (size int) {
	text, _ := json.Marshal(schema) // A schema holds only text and booleans.
	s.schema = schema
	s.scope.Attributes().PutStr(marker.KeySchema, string(text))
	return len(text)
}

// size is at least what the scope takes as OTLP.
func (s *scope) size() int {
	_, attributes := mapDigest(s.scope.Attributes())
	return attributeSize + attributes + len(s.scope.Name()) + len(s.scope.Version()) + len(s.schemaURL)
}

func (c *catalog) incomingScope(ss ptrace.ScopeSpans) *scope {
	d, size := mapDigest(ss.Scope().Attributes())
	d = d.withText(ss.Scope().Name()).withText(ss.Scope().Version()).withText(ss.SchemaUrl())
	s := c.scopes[d]
	if s != nil {
		return s
	}
	s = &scope{scope: pcommon.NewInstrumentationScope(), schemaURL: ss.SchemaUrl()}
	ss.Scope().CopyTo(s.scope)
	if text, ok := s.scope.Attributes().Get(marker.KeySchema); ok {
		if schema := new(marker.Schema); json.Unmarshal([]byte(text.Str()), schema) == nil {
			s.schema = schema
		}
	}
	c.scopes[d] = s
	c.size += entrySize + 2*size + len(s.scope.Name()) + len(s.scope.Version()) + len(s.schemaURL)
	return s
}
