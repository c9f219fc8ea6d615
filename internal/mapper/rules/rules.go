// Package rules drops, renames and redacts markers.
//
// A [List] is what a rules file holds; package ruleyaml reads one. Most rules
// concern few markers, so [List.Plan] finds once, for all markers with the same
// [Labels], the rules that may apply. The mapper then puts each marker in a
// [Draft], and has the plan's rules work on the draft.
package rules

import (
	"time"

	"go.opentelemetry.io/otel/attribute"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
)

// A List says which markers to drop and how to present the rest. Every rule that
// matches a marker applies, in order, to what the earlier ones left. To add a
// user's rules to the defaults, append them.
type List []Rule

// A Rule is one entry of a rules file. Its actions run in the order of the fields
// below, and one that is nil does nothing. docs/mapping.md describes each.
type Rule struct {
	// ID names the rule in counts of what it dropped or redacted.
	ID    string
	Match Match

	Drop          *bool
	Rename        map[attribute.Key]attribute.Key
	Redact        Patterns
	StripURL      Patterns
	Set           []Assignment
	Name          []Template
	StatusMessage []Template
	DropFields    Patterns
	Kind          *tracepb.Span_SpanKind
	Status        *tracepb.Status_StatusCode
	Async         *bool
	PerThread     *bool

	// use is nil unless the rule is watched: see [List.Watch].
	use *use
}

// A Match is the conditions of a rule. A marker has to meet all that are not zero.
type Match struct {
	// These depend only on a marker's Labels.
	Name, Category, Subcategory, Type Patterns

	// These depend on the marker itself.
	Instant              *bool
	ShorterThan, AtLeast time.Duration
	Fields               []FieldMatch
	Without              Patterns
}

// A FieldMatch asks for a field whose value matches.
type FieldMatch struct {
	Key   string
	Value Patterns
}

// An Assignment sets a field to a constant or, if it has one, a template.
type Assignment struct {
	attribute.KeyValue
	Template Template
}
