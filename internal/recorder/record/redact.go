package record

import (
	"encoding/json"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/marker"
)

// Redact returns a definition as a recorder with a filter stores it, and whether it is
// that of a marker type with hidden fields. An entity loses its name if the filter
// hides <its type>.name.
func Redact(definition []byte, filter *redact.Filter) (_ []byte, hidesFields bool) {
	if filter == nil {
		return definition, false
	}
	number, content := le.Uint64(definition[1:]), definition[definitionHead:]
	var t Type
	var e entity
	switch kind := KindOf(definition); {
	case kind == KindType && json.Unmarshal(content, &t) == nil:
		t.Redacted = slices.DeleteFunc(t.keys(), func(key string) bool { return !filter.Hides(key) })
		return jsonDefinition(kind, number, t), len(t.Redacted) > 0
	case kind == KindEntity && json.Unmarshal(content, &e) == nil && filter.Hides(e.Type+".name"):
		e.Name = redact.Text
		return jsonDefinition(kind, number, e), false
	}
	return definition, false
}

// keys returns those of all attributes that the type's fields can give.
func (t *Type) keys() (keys []string) {
	for i, storage := range t.Storage {
		key := t.Schema.Fields[i].Key
		if storage != StoreEntity {
			keys = append(keys, key)
			continue
		}
		for _, kv := range (marker.Entity{Type: "-", Name: "-", Parent: 1}).AppendAttributes(nil, key) {
			keys = append(keys, string(kv.Key))
		}
	}
	return keys
}

// BlankFields empties the hidden values in one set of a type's fields, in place, and
// returns the length that is left.
func (d *Dictionary) BlankFields(typeNumber uint16, fields []byte) int {
	t := d.Type(typeNumber)
	if t == nil || len(t.Redacted) == 0 {
		return len(fields)
	}
	blanked, rest := fields[:0], fields
	for i, storage := range t.Storage {
		_, text, after := CutField(byte(storage), rest)
		field := rest[:len(rest)-len(after)]
		if storage != StoreEntity && slices.Contains(t.Redacted, t.Schema.Fields[i].Key) {
			field = make([]byte, len(field)-len(text))
		}
		blanked, rest = append(blanked, field...), after
	}
	return len(blanked)
}

// showRedacted puts the text for a hidden value in the place of each blank.
func (t *Type) showRedacted(fields []attribute.KeyValue) {
	if len(t.Redacted) == 0 {
		return
	}
	for i := range fields {
		if slices.Contains(t.Redacted, string(fields[i].Key)) {
			fields[i].Value = attribute.StringValue(redact.Text)
		}
	}
}
