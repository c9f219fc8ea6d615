package redact

import (
	"maps"
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
)

// A Filter hides attributes before they are encoded. Its methods may be called
// concurrently. A nil Filter hides nothing.
type Filter struct {
	matches func(key string) bool
	// verdicts has the first keys that were asked for. It is replaced whole.
	verdicts atomic.Pointer[map[string]bool]
}

// maxVerdicts is more keys than a program has, unless it makes them up as it runs.
const maxVerdicts = 1024

// NewFilter returns a filter for the patterns of [Keys], or nil if there are none.
func NewFilter(patterns []string) *Filter {
	if len(patterns) == 0 {
		return nil
	}
	f := &Filter{matches: Keys(patterns)}
	f.verdicts.Store(&map[string]bool{})
	return f
}

// Hides reports whether the values of a key are hidden.
func (f *Filter) Hides(key string) bool {
	if f == nil {
		return false
	}
	known := *f.verdicts.Load()
	hides, isKnown := known[key]
	if isKnown {
		return hides
	}
	hides = f.matches(key)
	if len(known) < maxVerdicts {
		more := maps.Clone(known)
		more[key] = hides
		f.verdicts.Store(&more)
	}
	return hides
}

// Attributes returns attrs with [Text] for each hidden value, in maps too. It does not
// change attrs, and copies it only if need be.
func (f *Filter) Attributes(attrs []attribute.KeyValue) []attribute.KeyValue {
	if f == nil {
		return attrs
	}
	hidden, _ := f.hideInPairs(attrs, maxDepth)
	return hidden
}

// maxDepth is deeper than a recorder stores any value.
const maxDepth = 64

func (f *Filter) hideInPairs(pairs []attribute.KeyValue, depth int) (_ []attribute.KeyValue, changed bool) {
	for i, kv := range pairs {
		value, differs := attribute.StringValue(Text), true
		if !f.Hides(string(kv.Key)) {
			value, differs = f.hideInValue(kv.Value, depth)
		}
		if !differs {
			continue
		}
		if !changed {
			pairs, changed = slices.Clone(pairs), true
		}
		pairs[i].Value = value
	}
	return pairs, changed
}

func (f *Filter) hideInValue(v attribute.Value, depth int) (_ attribute.Value, changed bool) {
	switch {
	case depth == 0:
	case v.Type() == attribute.MAP:
		if pairs, changed := f.hideInPairs(v.AsMap(), depth-1); changed {
			return attribute.MapValue(pairs...), true
		}
	case v.Type() == attribute.SLICE:
		items := v.AsSlice()
		for i := range items {
			item, differs := f.hideInValue(items[i], depth-1)
			items[i], changed = item, changed || differs
		}
		if changed {
			return attribute.SliceValue(items...), true
		}
	}
	return v, false
}
