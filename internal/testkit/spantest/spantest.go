// Package spantest flattens traces for tests to look at.
package spantest

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// A Span is a span with what encloses it.
type Span struct {
	ptrace.Span
	Resource ptrace.ResourceSpans
	Scope    ptrace.ScopeSpans
}

// Spans lists the spans of the batches, in order.
func Spans(batches ...ptrace.Traces) []Span {
	var all []Span
	for _, td := range batches {
		for _, rs := range td.ResourceSpans().All() {
			for _, ss := range rs.ScopeSpans().All() {
				for _, s := range ss.Spans().All() {
					all = append(all, Span{s, rs, ss})
				}
			}
		}
	}
	return all
}

// Named returns the spans that have the given name.
func Named(spans []Span, name string) []Span {
	var found []Span
	for _, s := range spans {
		if s.Name() == name {
			found = append(found, s)
		}
	}
	return found
}

// Attr returns the span's attribute as text, or "" if it has none.
func (s Span) Attr(key string) string { return Attr(s.Attributes(), key) }

// Service returns the service.name of the span's resource.
func (s Span) Service() string { return Attr(s.Resource.Resource().Attributes(), "service.name") }

// Attr returns an attribute as text, or "" if there is none.
func Attr(m pcommon.Map, key string) string {
	if v, ok := m.Get(key); ok {
		return v.AsString()
	}
	return ""
}
