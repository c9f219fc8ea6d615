package jaeger

import (
	"encoding/json"
	"slices"
)

// A Trace is a trace as Jaeger's UI gets it. Times are in microseconds.
type Trace struct {
	TraceID   string
	Spans     []Span
	Processes map[string]Process
	Warnings  []string
}

// A Process is Jaeger's form of a resource.
type Process struct {
	ServiceName string
	Tags        Tags
}

// A Span is one span of a [Trace].
type Span struct {
	TraceID, SpanID, OperationName, ProcessID string
	StartTime, Duration                       int64
	References                                []struct{ RefType, TraceID, SpanID string }
	Tags                                      Tags
	Logs                                      []Log
	Warnings                                  []string
}

// A Log is Jaeger's form of an event. Its name is the field "event".
type Log struct {
	Timestamp int64
	Fields    Tags
}

// Tags are Jaeger's form of attributes.
type Tags []struct {
	Key, Type string
	Value     json.RawMessage
}

// Get returns a tag's value as text, or "" if there is none.
func (tags Tags) Get(key string) string {
	for _, tag := range tags {
		if tag.Key != key {
			continue
		}
		var text string
		if json.Unmarshal(tag.Value, &text) == nil {
			return text
		}
		return string(tag.Value)
	}
	return ""
}

// Parent returns the id of the span's parent, or "" for a root.
func (s Span) Parent() string {
	for _, ref := range s.References {
		if ref.RefType == "CHILD_OF" {
			return ref.SpanID
		}
	}
	return ""
}

// Events returns the names of the span's events.
func (s Span) Events() []string {
	var names []string
	for _, log := range s.Logs {
		names = append(names, log.Fields.Get("event"))
	}
	return names
}

// Service returns the service of one of the trace's spans.
func (t Trace) Service(s Span) string { return t.Processes[s.ProcessID].ServiceName }

// Spans lists the spans of the traces.
func Spans(traces ...Trace) []Span {
	var all []Span
	for _, t := range traces {
		all = append(all, t.Spans...)
	}
	return all
}

// Named lists the spans of the traces that have the given name.
func Named(name string, traces ...Trace) []Span {
	return slices.DeleteFunc(Spans(traces...), func(s Span) bool { return s.OperationName != name })
}

// Warnings lists what Jaeger objects to in the traces and their spans.
func Warnings(traces ...Trace) []string {
	var all []string
	for _, t := range traces {
		all = append(all, t.Warnings...)
		for _, s := range t.Spans {
			for _, w := range s.Warnings {
				all = append(all, s.OperationName+": "+w)
			}
		}
	}
	return all
}
