package marker

import "go.opentelemetry.io/otel/attribute"

// An Entity is a named instance that markers refer to: a pool, a tenant, a
// class loader. Within a process, the ID alone tells entities apart.
type Entity struct {
	ID   int64
	Type string
	Name string
	// Parent is the ID of the entity that this one belongs to, or zero.
	Parent int64
}

// AppendAttributes appends what a field with the given key expands to:
// <key>.id, and those of <key>.name, <key>.type and <key>.parent.id that the
// entity has.
func (e Entity) AppendAttributes(dst []attribute.KeyValue, key string) []attribute.KeyValue {
	dst = append(dst, attribute.Int64(key+".id", e.ID))
	if e.Name != "" {
		dst = append(dst, attribute.String(key+".name", e.Name))
	}
	if e.Type != "" {
		dst = append(dst, attribute.String(key+".type", e.Type))
	}
	if e.Parent != 0 {
		dst = append(dst, attribute.Int64(key+".parent.id", e.Parent))
	}
	return dst
}
