package rules

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/redact"
)

// redact hides the listed fields, and the copies of their values in the rest of the
// marker. It returns how many of the listed fields it changed.
func (d *Draft) redact(keys Patterns) (changed int) {
	if keys == nil {
		return 0
	}
	if d.secrets == nil {
		d.secrets = new(redact.Secrets)
	}
	d.secrets.Reset()
	changed = d.rewrite(keys, d.takeSecret)
	if d.secrets.IsEmpty() {
		return changed
	}
	var here redact.Place
	d.Name = d.secrets.HideInName(d.Name, here)
	d.StatusMessage = d.secrets.HideInName(d.StatusMessage, here)
	d.Stack = d.secrets.HideInValue(d.Stack, here)
	d.Window = d.secrets.HideInValue(d.Window, here)
	for i, field := range d.Fields {
		if !redact.IsFlag(string(field.Key)) {
			d.Fields[i].Value = fields.MapLeaves(field.Value, d.hideCopies)
		}
	}
	return changed
}

// takeSecret adds a value to the draft's secrets, and returns what stands in its place.
func (d *Draft) takeSecret(v attribute.Value) attribute.Value {
	fields.MapLeaves(v, func(leaf attribute.Value) attribute.Value {
		d.secrets.Add(leaf.String(), redact.Place{})
		return leaf
	})
	return attribute.StringValue(redact.Text)
}

func (d *Draft) hideCopies(leaf attribute.Value) attribute.Value {
	if leaf.Type() != attribute.STRING {
		return leaf
	}
	return attribute.StringValue(d.secrets.HideInValue(leaf.AsString(), redact.Place{}))
}
