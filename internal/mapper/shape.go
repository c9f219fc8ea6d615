package mapper

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

type shapeKey struct {
	name, category, subcategory, markerType string
	source                                  *scope
}

// A shape is what many markers have in common, with the rules that may apply
// to them.
type shape struct {
	shapeKey
	digest digest
	// scope is source, with its schema's fields renamed as the rules do.
	scope *scope
	steps []step
	// lastRescue is the last rule that may undo a drop.
	lastRescue int
	// droppedBy is the rule that drops every marker of this shape, or -1.
	droppedBy int
	// keys are those that packed fields refer to by number. It only grows.
	keys []attribute.Key
	// traits are the most recently made, which the next marker may share.
	traits *traits
	// last is the content most recently made, which the next may share.
	last       *content
	lastFields []attribute.KeyValue
}

// A step is a rule that may apply to a shape.
type step struct {
	rule int
	// named says that the rule matches the shape's own name.
	named bool
}

func (c *catalog) shapeOf(key shapeKey) *shape {
	// Hashing the whole key for the map costs several times this guess.
	slot := len(key.name)
	if slot > 0 {
		slot += 7*int(key.name[0]) + 31*int(key.name[slot-1])
	}
	guess := &c.guesses[slot%len(c.guesses)]
	if *guess == nil || (*guess).shapeKey != key {
		if *guess = c.shapes[key]; *guess == nil {
			*guess = c.newShape(key)
		}
	}
	return *guess
}

func (c *catalog) newShape(key shapeKey) *shape {
	s := &shape{
		shapeKey: shapeKey{validText(key.name), validText(key.category), validText(key.subcategory), validText(key.markerType), key.source},
		digest:   digest(0).withText(key.name),
		scope:    key.source,
	}
	s.plan(c.rules)
	c.shapes[key] = s
	c.size += entrySize + maxSharedText + len(key.name) + len(key.category) + len(key.subcategory) + len(key.markerType)
	return s
}

// plan finds the rules that may apply to the shape.
func (s *shape) plan(rules Rules) {
	s.droppedBy = -1
	renamed := false
	for i := range rules {
		r := &rules[i]
		if !r.match.mayMatch(s, renamed) {
			continue
		}
		named := r.match.name.match(s.name)
		always := named && r.match.byShape()
		s.steps = append(s.steps, step{i, named})
		renamed = renamed || r.name != nil
		switch {
		case r.drop == nil:
		case !*r.drop:
			s.lastRescue, s.droppedBy = i, -1
		case always && s.droppedBy < 0:
			s.droppedBy = i
		}
		s.scope = s.scope.renamed(r.rename, always)
	}
}

// renamed returns a scope whose schema describes the renamed fields. It keeps
// the old keys too, unless every marker loses them.
func (s *scope) renamed(renames map[attribute.Key]attribute.Key, always bool) *scope {
	if s.schema == nil || !slices.ContainsFunc(s.schema.Fields, func(f marker.Field) bool { return renames[attribute.Key(f.Key)] != "" }) {
		return s
	}
	schema := &marker.Schema{Type: s.schema.Type}
	for _, f := range s.schema.Fields {
		if to, ok := renames[attribute.Key(f.Key)]; ok {
			if !always {
				schema.Fields = append(schema.Fields, f)
			}
			f.Key = string(to)
		}
		schema.Fields = append(schema.Fields, f)
	}
	for _, known := range s.variants {
		if slices.Equal(known.schema.Fields, schema.Fields) {
			return known
		}
	}
	variant := &scope{scope: pcommon.NewInstrumentationScope(), schemaURL: s.schemaURL}
	s.scope.CopyTo(variant.scope)
	variant.setSchema(schema)
	s.variants = append(s.variants, variant)
	return variant
}
