package rules

import (
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanmark/spanmark/internal/mapper/fields"
	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/marker"
)

// keyName stands for the marker's name in templates and lists of keys.
const keyName = "marker.name"

// These stand in for the duration of a marker that has none. Neither is shorter
// than a limit, or at least as long as one.
const (
	// UnknownDuration is for an interval of which one time only is known.
	UnknownDuration = time.Duration(-1)
	// InstantDuration is for an instant.
	InstantDuration = time.Duration(-2)
)

// Traits are what rules can change of a marker, besides its fields.
type Traits struct {
	Name, Stack, Window string
	StatusMessage       string
	Kind                tracepb.Span_SpanKind
	Status              tracepb.Status_StatusCode
	// Async says that the interval is nobody's parent by containment.
	Async bool
	// PerThread puts a top-level marker in its thread's trace, and not in one of its own.
	PerThread bool
}

// A Draft is a marker while rules work on it. One draft serves many markers in turn.
type Draft struct {
	Plan *Plan
	Traits
	// Of two fields with one key, the later counts.
	Fields []attribute.KeyValue

	// redactions is the memory of the last verdict.
	redactions []int
	// secrets is the memory for the values that a rule redacts.
	secrets *redact.Secrets
}

// A Verdict is what the rules took from one marker. It names rules by their
// index in the list.
type Verdict struct {
	Dropped   bool
	DroppedBy int
	// Redactions has a rule for each field that was removed or changed for privacy.
	Redactions []int
}

// Apply runs the rules of the draft's plan. The verdict is valid until the next call.
func (d *Draft) Apply(duration time.Duration) Verdict {
	verdict := Verdict{Redactions: d.redactions[:0]}
	for _, step := range d.Plan.steps {
		rule := step.rule
		if !d.hasNameFor(step) || !rule.Match.matches(d, duration) {
			continue
		}
		rule.use.noteMatch()
		if rule.Drop != nil && *rule.Drop != verdict.Dropped {
			verdict.Dropped, verdict.DroppedBy = *rule.Drop, step.index
		}
		if verdict.Dropped && step.index >= d.Plan.lastKeep {
			break
		}
		for range rule.apply(d) {
			verdict.Redactions = append(verdict.Redactions, step.index)
		}
	}
	d.redactions = verdict.Redactions
	return verdict
}

// hasNameFor reports whether a rule matches the marker's own name, or the name
// that an earlier rule gave it.
func (d *Draft) hasNameFor(s step) bool {
	return s.matchesName || d.isRenamed() && s.rule.Match.Name.match(d.Name)
}

func (d *Draft) isRenamed() bool { return d.Name != d.Plan.Name }

// matches checks the conditions that a plan cannot.
func (m *Match) matches(d *Draft, duration time.Duration) bool {
	isTimed := m.ShorterThan > 0 || m.AtLeast > 0
	isUnwanted := func(kv attribute.KeyValue) bool { return m.Without.lists(string(kv.Key)) }
	switch {
	case m.Instant != nil && *m.Instant != (duration == InstantDuration),
		isTimed && duration < m.AtLeast,
		m.ShorterThan > 0 && duration >= m.ShorterThan,
		slices.ContainsFunc(d.Fields, isUnwanted):
		return false
	}
	for _, field := range m.Fields {
		v, ok := d.lookup(field.Key)
		if !ok || !field.Value.matchValue(v) {
			return false
		}
	}
	return true
}

// apply returns the number of fields that it removed or changed for privacy.
func (r *Rule) apply(d *Draft) (redactions int) {
	d.renameFields(r.Rename)
	r.use.noteFields(d)
	redactions += d.redact(r.Redact)
	redactions += d.rewrite(r.StripURL, d.stripURLs)
	for _, a := range r.Set {
		if a.Template == nil {
			d.set(a.KeyValue)
		} else if text, ok := a.Template.expand(d); ok {
			d.set(a.Key.String(text))
		}
	}
	if name, ok := expandFirst(r.Name, d); ok {
		d.Name = name
	}
	if message, ok := expandFirst(r.StatusMessage, d); ok {
		d.StatusMessage = message
	}
	r.use.noteFields(d)
	redactions += d.dropFields(r.DropFields)
	if r.Kind != nil {
		d.Kind = *r.Kind
	}
	if r.Status != nil {
		d.Status = *r.Status
		if d.Status != tracepb.Status_STATUS_CODE_ERROR {
			d.StatusMessage = ""
		}
	}
	if r.Async != nil {
		d.Async = *r.Async
	}
	if r.PerThread != nil {
		d.PerThread = *r.PerThread
	}
	return redactions
}

// lookup returns a field, or else the label or trait that has the key as an attribute.
func (d *Draft) lookup(key string) (attribute.Value, bool) {
	for _, kv := range slices.Backward(d.Fields) {
		if string(kv.Key) == key {
			return kv.Value, true
		}
	}
	var text string
	switch key {
	case keyName:
		text = d.Name
	case marker.KeyCategory:
		text = d.Plan.Category
	case marker.KeySubcategory:
		text = d.Plan.Subcategory
	case marker.KeyType:
		text = d.Plan.Type
	case marker.KeyWindow:
		text = d.Window
	case marker.KeyStack:
		text = d.Stack
	}
	return attribute.StringValue(text), text != ""
}

func (d *Draft) set(field attribute.KeyValue) {
	d.Fields = slices.DeleteFunc(d.Fields, func(kv attribute.KeyValue) bool { return kv.Key == field.Key })
	d.Fields = append(d.Fields, field)
}

// renameFields moves the renamed fields to the end, where they win over others
// with their new keys.
func (d *Draft) renameFields(renames map[attribute.Key]attribute.Key) {
	if renames == nil {
		return
	}
	all := d.Fields
	d.Fields = d.Fields[:0]
	renamed := make([]attribute.KeyValue, 0, 16)
	for _, kv := range all {
		if to, ok := renames[kv.Key]; ok {
			renamed = append(renamed, attribute.KeyValue{Key: to, Value: kv.Value})
		} else {
			d.Fields = append(d.Fields, kv)
		}
	}
	d.Fields = append(d.Fields, renamed...)
}

// rewrite changes the listed fields, and returns how many it changed.
func (d *Draft) rewrite(keys Patterns, change func(attribute.Value) attribute.Value) (changed int) {
	if keys == nil {
		return 0
	}
	for i := range d.Fields {
		if keys.covers(d.Fields[i].Key) && rewriteField(&d.Fields[i].Value, change) {
			changed++
		}
	}
	rewriteText := func(text *string, listed bool) {
		if !listed || *text == "" {
			return
		}
		after := change(attribute.StringValue(*text)).AsString()
		if after != *text {
			*text = after
			changed++
		}
	}
	rewriteText(&d.Stack, keys.match(marker.KeyStack))
	rewriteText(&d.Window, keys.match(marker.KeyWindow))
	rewriteText(&d.Name, keys.spells(keyName))
	return changed
}

// rewriteField reports whether the change made a difference.
func rewriteField(v *attribute.Value, change func(attribute.Value) attribute.Value) bool {
	changed := change(*v)
	if changed == *v || changed.String() == v.String() {
		return false
	}
	*v = changed
	return true
}

// stripURLs returns a value without the private parts of its URLs. It strips the name and
// the status too, where an earlier rule copied the value there.
func (d *Draft) stripURLs(v attribute.Value) attribute.Value {
	stripped := stripURLValue(v)
	if stripped == v {
		return v
	}
	before, after := v.String(), stripped.String()
	d.StatusMessage = strings.ReplaceAll(d.StatusMessage, before, after)
	if d.isRenamed() {
		d.Name = strings.ReplaceAll(d.Name, before, after)
	}
	return stripped
}

func stripURLValue(v attribute.Value) attribute.Value {
	return fields.MapLeaves(v, func(leaf attribute.Value) attribute.Value {
		if leaf.Type() == attribute.STRING {
			return attribute.StringValue(stripURLs(leaf.AsString()))
		}
		return leaf
	})
}

func (d *Draft) dropFields(keys Patterns) (dropped int) {
	if keys == nil {
		return 0
	}
	before := len(d.Fields)
	d.Fields = slices.DeleteFunc(d.Fields, func(kv attribute.KeyValue) bool { return keys.covers(kv.Key) })
	dropped = before - len(d.Fields)
	if d.Stack != "" && keys.match(marker.KeyStack) {
		d.Stack = ""
		dropped++
	}
	if d.Window != "" && keys.match(marker.KeyWindow) {
		d.Window = ""
		dropped++
	}
	return dropped
}
