package mapper

import (
	"encoding/json"
	"math"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/wire"
	"github.com/spanmark/spanmark/marker"
)

// A Resource is a process that markers come from. Two with the same attributes
// are the same.
type Resource struct {
	// Digest is a hash of the attributes, whatever their order.
	Digest Digest
	// Encoded is a ResourceSpans without its ScopeSpans.
	Encoded string

	// lastTime is the latest time at which the process is known to have run.
	lastTime int64
}

// Observe says that a process was still running at a time, in Unix nanoseconds.
// Its unfinished spans end no earlier.
func (r *Resource) Observe(unixNano int64) { r.lastTime = max(r.lastTime, unixNano) }

// A Scope is an instrumentation scope.
type Scope struct {
	// Encoded is a ScopeSpans without its spans.
	Encoded string
	// Schema is nil unless the scope stands for a marker type.
	Schema *marker.Schema

	// renamed are the scopes that rules have made of this one, by renaming fields.
	renamed []*Scope
}

// Origins holds one copy of each resource and scope. It is only a cache: markers
// keep what they refer to when it is replaced.
type Origins struct {
	resources        map[Digest]*Resource
	processes        map[*marker.Process]*Resource
	encodedResources map[string]*Resource
	types            map[*marker.Schema]*Scope
	encodedScopes    map[string]*Scope
	// size estimates the bytes in the maps.
	size int
}

const (
	// entrySize is about what an entry of a cache takes besides its text.
	entrySize = 400
	// MaxCacheSize is the most that a cache of origins should grow to, if it lives long.
	MaxCacheSize = 4 << 20
)

// untyped is the scope of untyped markers and of synthetic spans. It has no
// schema, and so never changes.
var untyped = newScope(wire.Scope{Name: "github.com/spanmark/spanmark/markermap"}, nil)

// NewOrigins returns an empty cache.
func NewOrigins() *Origins {
	return &Origins{
		resources:        map[Digest]*Resource{},
		processes:        map[*marker.Process]*Resource{},
		encodedResources: map[string]*Resource{},
		types:            map[*marker.Schema]*Scope{},
		encodedScopes:    map[string]*Scope{},
	}
}

// Size estimates the bytes that the cache takes.
func (o *Origins) Size() int { return o.size }

// ResourceOf returns the resource of a process, which may be nil.
func (o *Origins) ResourceOf(p *marker.Process) *Resource {
	if known := o.processes[p]; known != nil {
		return known
	}
	var r wire.Resource
	if p != nil {
		r.Attributes = fields.LastOfEachKey(fields.AppendPortable(nil, p.Attributes))
		r.SchemaURL = p.SchemaURL
	}
	resource := o.resource(r.Attributes, string(r.Append(nil)))
	o.processes[p] = resource
	o.size += entrySize
	return resource
}

// DecodeResource returns the resource of an encoded ResourceSpans without ScopeSpans.
func (o *Origins) DecodeResource(encoded []byte) (*Resource, error) {
	if known := o.encodedResources[string(encoded)]; known != nil {
		return known, nil
	}
	r, err := wire.DecodeResource(encoded)
	if err != nil {
		return nil, err
	}
	key := string(encoded)
	resource := o.resource(r.Attributes, key)
	o.encodedResources[key] = resource
	o.size += entrySize + len(key)
	return resource, nil
}

func (o *Origins) resource(attrs []attribute.KeyValue, encoded string) *Resource {
	var digest Digest
	for _, kv := range attrs {
		digest += attributeDigest(kv)
	}
	resource := o.resources[digest]
	if resource == nil {
		resource = &Resource{Digest: digest, Encoded: encoded, lastTime: math.MinInt64}
		o.resources[digest] = resource
		o.size += entrySize + len(encoded)
	}
	return resource
}

// typeNumbers are what each type of value adds to a digest. Trace ids derive from
// them, so they never change.
var typeNumbers = map[attribute.Type]Digest{
	attribute.STRING: 1, attribute.INT64: 2, attribute.FLOAT64: 3, attribute.BOOL: 4, attribute.MAP: 5,
	attribute.SLICE: 6, attribute.STRINGSLICE: 6, attribute.INT64SLICE: 6, attribute.FLOAT64SLICE: 6,
	attribute.BOOLSLICE: 6, attribute.BYTESLICE: 7,
}

func attributeDigest(kv attribute.KeyValue) Digest {
	text := kv.Value.String()
	if kv.Value.Type() == attribute.FLOAT64 {
		// JSON has no exponent where String has one. It fails for NaN and the infinities.
		if number, err := json.Marshal(kv.Value.AsFloat64()); err == nil {
			text = string(number)
		}
	}
	return typeNumbers[kv.Value.Type()].WithText(string(kv.Key)).WithText(text)
}

// ScopeOf returns the scope of a marker type, or of untyped markers for nil.
func (o *Origins) ScopeOf(schema *marker.Schema) *Scope {
	if schema == nil {
		return untyped
	}
	scope := o.types[schema]
	if scope == nil {
		scope = newScope(wire.Scope{Name: schema.Type}, schema)
		o.types[schema] = scope
		o.size += entrySize + len(scope.Encoded)
	}
	return scope
}

// DecodeScope returns the scope of an encoded ScopeSpans without spans.
func (o *Origins) DecodeScope(encoded []byte) (*Scope, error) {
	if known := o.encodedScopes[string(encoded)]; known != nil {
		return known, nil
	}
	decoded, err := wire.DecodeScope(encoded)
	if err != nil {
		return nil, err
	}
	scope := &Scope{Encoded: string(encoded)}
	if i := slices.IndexFunc(decoded.Attributes, isSchema); i >= 0 {
		scope.Schema = parseSchema(decoded.Attributes[i].Value.AsString())
	}
	o.encodedScopes[scope.Encoded] = scope
	o.size += entrySize + 2*len(encoded)
	return scope, nil
}

func isSchema(kv attribute.KeyValue) bool { return kv.Key == marker.KeySchema }

// parseSchema returns nil for text that is no schema.
func parseSchema(text string) *marker.Schema {
	schema := new(marker.Schema)
	if len(text) > wire.MaxParsedText || json.Unmarshal([]byte(text), schema) != nil {
		return nil
	}
	return schema
}

// SchemaAttribute returns the attribute by which a scope stands for a marker type.
func SchemaAttribute(schema *marker.Schema) attribute.KeyValue {
	text, _ := json.Marshal(schema) // A schema holds only text and booleans.
	return attribute.String(marker.KeySchema, string(text))
}

// newScope encodes a scope with a schema, which may be nil, in place of any that it has.
func newScope(s wire.Scope, schema *marker.Schema) *Scope {
	if schema != nil {
		s.Attributes = fields.LastOfEachKey(append(s.Attributes, SchemaAttribute(schema)))
	}
	return &Scope{Encoded: string(s.Append(nil, wire.NoLimits)), Schema: schema}
}

// withSchema returns a scope that differs from s only in the fields of its schema.
func (s *Scope) withSchema(schema *marker.Schema) *Scope {
	if schema == s.Schema {
		return s
	}
	for _, known := range s.renamed {
		if slices.Equal(known.Schema.Fields, schema.Fields) {
			return known
		}
	}
	decoded, _ := wire.DecodeScope([]byte(s.Encoded)) // It was encoded or decoded before.
	renamed := newScope(decoded, schema)
	s.renamed = append(s.renamed, renamed)
	return renamed
}
