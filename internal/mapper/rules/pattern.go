package rules

import (
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/otlp/pattern"
)

// Patterns are a [pattern.List], with the ways in which rules read one.
type Patterns pattern.List

func (ps Patterns) matchValue(v attribute.Value) bool { return pattern.List(ps).MatchValue(v) }

func (ps Patterns) match(s string) bool { return pattern.List(ps).Match(s) }

func (ps Patterns) spells(key string) bool { return pattern.List(ps).Spells(key) }

// lists is match for a list of keys to act on, where an empty list names none.
func (ps Patterns) lists(key string) bool { return len(ps) > 0 && ps.match(key) }

// covers is match for a field to remove or redact. A flag that says what a span
// lacks has to be spelled out.
func (ps Patterns) covers(key attribute.Key) bool {
	return ps.match(string(key)) && (!strings.HasPrefix(string(key), "spanmark.") || ps.spells(string(key)))
}
