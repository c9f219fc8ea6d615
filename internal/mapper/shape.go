package mapper

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/mapper/rules"
)

type shapeKey struct {
	rules.Labels
	scope *Scope
}

// A shape is what many markers have in common: their labels and scope, and the
// rules that may apply to them.
type shape struct {
	// plan has the labels, as valid UTF-8.
	plan rules.Plan
	// digest is a hash of the name.
	digest Digest
	// inputScope is the scope that the markers came with. outputScope is the same,
	// with the fields of its schema renamed as the rules do.
	inputScope, outputScope *Scope
	// keys are those that packed fields refer to by number. The list only grows.
	keys []attribute.Key
	// describingKeys are those of keys that the mapper also gives attributes of its own.
	describingKeys keySet

	// lastTraits were made most recently, and the next marker may share them.
	lastTraits *traits
	// In a file, the next marker may also share lastContent, which has lastFields,
	// and the next span lastEncoding.
	lastContent  *content
	lastFields   []attribute.KeyValue
	lastEncoding encoding
}

// A shapeCache holds one copy of each shape.
type shapeCache struct {
	rules  rules.List
	shapes map[shapeKey]*shape
	// size estimates the bytes of the shapes.
	size int
}

func newShapeCache(list rules.List) shapeCache {
	return shapeCache{rules: list, shapes: map[shapeKey]*shape{}}
}

func (c *shapeCache) get(key shapeKey) *shape {
	if known := c.shapes[key]; known != nil {
		return known
	}
	return c.add(key)
}

func (c *shapeCache) add(key shapeKey) *shape {
	labels := rules.Labels{
		Name:        fields.ValidText(key.Name),
		Category:    fields.ValidText(key.Category),
		Subcategory: fields.ValidText(key.Subcategory),
		Type:        fields.ValidText(key.Type),
	}
	s := &shape{plan: c.rules.Plan(labels), digest: Digest(0).WithText(key.Name), inputScope: key.scope}
	s.outputScope = key.scope.withSchema(s.plan.Schema(key.scope.Schema))
	c.shapes[key] = s
	c.size += entrySize + maxSharedText + len(key.Name) + len(key.Category) + len(key.Subcategory) + len(key.Type)
	return s
}
