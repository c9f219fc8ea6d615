package report

import (
	"cmp"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
)

// A Failure is the errors that began in one operation, with one message.
type Failure struct {
	Name
	Message string `json:"message"`
	// Count leaves out the spans above, which only passed the error on.
	Count  int `json:"count"`
	Traces int `json:"traces"`
	// FailedRequests counts the traces in which the error went up to the root.
	FailedRequests int `json:"failed_requests"`

	// The rest is of one example: the first that failed a request, or else the first.

	TraceID string `json:"trace_id"`
	SpanID  string `json:"span_id"`
	Clues

	example   spantree.Span
	lastTrace spantree.Trace
}

func failures(t *spantree.Tree) []Failure {
	type key struct {
		Name
		message string
	}
	var table rows[key, Failure]
	for _, trace := range t.Traces() {
		for _, f := range explain.Failures(trace) {
			row := table.at(key{nameOf(f.Span), f.Message})
			if row.Count == 0 || f.FailedRequest && row.FailedRequests == 0 {
				row.Name, row.Message, row.example = nameOf(f.Span), f.Message, f.Span
			}
			row.Count++
			if f.FailedRequest {
				row.FailedRequests++
			}
			if row.lastTrace != trace {
				row.lastTrace = trace
				row.Traces++
			}
		}
	}
	for _, row := range table.all {
		row.TraceID, row.SpanID = traceID(row.example), spanID(row.example)
		row.Clues = cluesOf(row.example, explain.Question{Failed: true})
	}
	return table.ranked(func(a, b *Failure) int {
		return cmp.Or(b.FailedRequests-a.FailedRequests, b.Count-a.Count, a.compare(b.Name))
	})
}

// Clues are the few attributes and events of a span that show prints. Values are text.
type Clues struct {
	Attributes map[string]string `json:"attributes"`
	Events     []Event           `json:"events"`
}

// An Event is one of a span's events.
type Event struct {
	Name string `json:"name"`
	// Offset counts from the span's start.
	Offset     time.Duration     `json:"offset_ns"`
	Attributes map[string]string `json:"attributes"`
}

func cluesOf(s spantree.Span, q explain.Question) Clues {
	found := explain.CluesOf(s, q)
	clues := Clues{Attributes: byKey(found.Attributes)}
	for _, e := range found.Events {
		clues.Events = append(clues.Events, Event{e.Name, e.Offset, byKey(e.Attributes)})
	}
	return clues
}

func byKey(attributes []explain.Attribute) map[string]string {
	if len(attributes) == 0 {
		return nil
	}
	values := make(map[string]string, len(attributes))
	for _, a := range attributes {
		values[a.Key] = a.Value
	}
	return values
}
