package mapper

import (
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/redact"
	"github.com/spanmark/spanmark/marker"
)

const (
	// keyName stands for the marker's name in templates and lists of keys.
	keyName = "marker.name"
	// unknownDuration is that of an interval with one time only. It is neither
	// shorter than a limit nor at least one.
	unknownDuration = time.Duration(-1)
)

// A draft is a marker while rules work on it.
type draft struct {
	traits
	// Of two fields with one key, the later counts.
	fields []attribute.KeyValue
	// verdict is valid until the next marker's rules run.
	verdict verdict
}

// A verdict is what the rules took from one marker.
type verdict struct {
	dropped bool
	// by is the index of the rule that dropped it.
	by int
	// redactions has a rule's index for each field that it removed or changed.
	redactions []int
}

// mayMatch reports whether a rule can apply to markers of this shape. If an
// earlier rule may rename them, only the marker itself can tell.
func (m *match) mayMatch(s *shape, renamed bool) bool {
	return (renamed || m.name.match(s.name)) && m.category.match(s.category) &&
		m.subcategory.match(s.subcategory) && m.markerType.match(s.markerType)
}

// byShape reports whether mayMatch is all there is to the match.
func (m *match) byShape() bool {
	return m.instant == nil && m.shorterThan == 0 && m.atLeast == 0 && m.fields == nil && m.without == nil
}

func (m *match) matches(d *draft, instant bool, duration time.Duration) bool {
	timed := m.shorterThan > 0 || m.atLeast > 0
	switch {
	case m.instant != nil && *m.instant != instant,
		timed && (instant || duration < m.atLeast),
		m.shorterThan > 0 && duration >= m.shorterThan,
		slices.ContainsFunc(d.fields, func(kv attribute.KeyValue) bool { return m.without.lists(string(kv.Key)) }):
		return false
	}
	for _, f := range m.fields {
		if v, ok := d.lookup(f.key); !ok || !f.value.matchValue(v) {
			return false
		}
	}
	return true
}

// applyRules runs the rules of the draft's shape, and sets its verdict.
func (d *draft) applyRules(rules Rules, instant bool, duration time.Duration) {
	d.verdict = verdict{redactions: d.verdict.redactions[:0]}
	for _, step := range d.shape.steps {
		r := &rules[step.rule]
		if !step.named && (d.name == d.shape.name || !r.match.name.match(d.name)) || !r.match.matches(d, instant, duration) {
			continue
		}
		if r.drop != nil && *r.drop != d.verdict.dropped {
			d.verdict.dropped, d.verdict.by = *r.drop, step.rule
		}
		if d.verdict.dropped && step.rule >= d.shape.lastRescue {
			return
		}
		for range r.apply(d) {
			d.verdict.redactions = append(d.verdict.redactions, step.rule)
		}
	}
}

// apply returns the number of fields that it removed or changed for privacy.
func (r *Rule) apply(d *draft) (redactions int) {
	d.renameFields(r.rename)
	redactions += d.rewrite(r.redact, func(attribute.Value) attribute.Value { return attribute.StringValue(redact.Text) })
	redactions += d.rewrite(r.stripURL, stripURLValue)
	for _, a := range r.set {
		if a.template == nil {
			d.set(a.KeyValue)
		} else if text, ok := a.template.expand(d); ok {
			d.set(a.Key.String(text))
		}
	}
	if name, ok := expandFirst(r.name, d); ok {
		d.name = name
	}
	if message, ok := expandFirst(r.statusMessage, d); ok {
		d.statusMessage = message
	}
	redactions += d.dropFields(r.dropFields)
	if r.kind != nil {
		d.kind = *r.kind
	}
	if r.status != nil {
		if d.status = *r.status; d.status != ptrace.StatusCodeError {
			d.statusMessage = ""
		}
	}
	if r.async != nil {
		d.async = *r.async
	}
	if r.perThread != nil {
		d.perThread = *r.perThread
	}
	return redactions
}

func (d *draft) lookup(key string) (attribute.Value, bool) {
	for _, kv := range slices.Backward(d.fields) {
		if string(kv.Key) == key {
			return kv.Value, true
		}
	}
	var text string
	switch key {
	case keyName:
		text = d.name
	case marker.KeyCategory:
		text = d.shape.category
	case marker.KeySubcategory:
		text = d.shape.subcategory
	case marker.KeyType:
		text = d.shape.markerType
	case marker.KeyWindow:
		text = d.window
	case marker.KeyStack:
		text = d.stack
	}
	return attribute.StringValue(text), text != ""
}

func (d *draft) set(field attribute.KeyValue) {
	d.fields = slices.DeleteFunc(d.fields, func(kv attribute.KeyValue) bool { return kv.Key == field.Key })
	d.fields = append(d.fields, field)
}

func (d *draft) renameFields(renames map[attribute.Key]attribute.Key) {
	if renames == nil {
		return
	}
	// The renamed go last, where they count.
	kept, renamed := d.fields[:0], make([]attribute.KeyValue, 0, 16)
	for _, kv := range d.fields {
		if to, ok := renames[kv.Key]; ok {
			renamed = append(renamed, attribute.KeyValue{Key: to, Value: kv.Value})
		} else {
			kept = append(kept, kv)
		}
	}
	d.fields = append(kept, renamed...) //nolint:gocritic // kept is the front of d.fields.
}

// rewrite changes the listed fields, and returns how many it changed.
func (d *draft) rewrite(keys patterns, change func(attribute.Value) attribute.Value) (changed int) {
	if keys == nil {
		return 0
	}
	for i, kv := range d.fields {
		if !keys.covers(kv.Key) {
			continue
		}
		after := change(kv.Value)
		if after == kv.Value {
			continue
		}
		before := kv.Value.String()
		if before == after.String() {
			continue
		}
		changed++
		d.fields[i].Value = after
		// An earlier rule may have copied the value into the name or status.
		if before != "" {
			d.statusMessage = strings.ReplaceAll(d.statusMessage, before, after.String())
			if d.name != d.shape.name {
				d.name = strings.ReplaceAll(d.name, before, after.String())
			}
		}
	}
	rewriteText := func(text *string, listed bool) {
		if !listed || *text == "" {
			return
		}
		if after := change(attribute.StringValue(*text)).AsString(); after != *text {
			*text = after
			changed++
		}
	}
	rewriteText(&d.stack, keys.match(marker.KeyStack))
	rewriteText(&d.window, keys.match(marker.KeyWindow))
	rewriteText(&d.name, keys.spells(keyName))
	return changed
}

func stripURLValue(v attribute.Value) attribute.Value {
	return mapLeaves(v, func(leaf attribute.Value) attribute.Value {
		if leaf.Type() == attribute.STRING {
			return attribute.StringValue(stripURLs(leaf.AsString()))
		}
		return leaf
	})
}

func (d *draft) dropFields(keys patterns) (dropped int) {
	if keys == nil {
		return 0
	}
	before := len(d.fields)
	d.fields = slices.DeleteFunc(d.fields, func(kv attribute.KeyValue) bool { return keys.covers(kv.Key) })
	dropped = before - len(d.fields)
	if d.stack != "" && keys.match(marker.KeyStack) {
		d.stack = ""
		dropped++
	}
	if d.window != "" && keys.match(marker.KeyWindow) {
		d.window = ""
		dropped++
	}
	return dropped
}
