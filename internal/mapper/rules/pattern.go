package rules

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/internal/glob"
)

// A Pattern is a glob or, on a field's value, a comparison with a number.
type Pattern struct {
	// text is a glob as it was written.
	text string
	glob glob.Pattern
	// operator is empty for a glob.
	operator string
	number   float64
	// excludes says that the pattern was written with a leading "!".
	excludes bool
}

// ParseValuePattern reads a pattern for a field's value, which may be a comparison.
func ParseValuePattern(text string) (Pattern, error) {
	comparison, excludes := strings.CutPrefix(text, "!")
	for _, operator := range []string{"<=", ">=", "<", ">"} {
		operand, ok := strings.CutPrefix(comparison, operator)
		if !ok {
			continue
		}
		n, err := strconv.ParseFloat(strings.TrimSpace(operand), 64)
		if err != nil || math.IsNaN(n) {
			return Pattern{}, fmt.Errorf(
				"%q is not a number; to match the text %q, put a backslash before it", operand, comparison)
		}
		return Pattern{operator: operator, number: n, excludes: excludes}, nil
	}
	return ParsePattern(text)
}

// ParsePattern reads a pattern for a name or a key. Any text is one.
func ParsePattern(text string) (Pattern, error) {
	p := Pattern{text: text}
	text, p.excludes = strings.CutPrefix(text, "!")
	var part strings.Builder
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '*':
			p.glob = append(p.glob, part.String())
			part.Reset()
			continue
		case text[i] == '\\' && i+1 < len(text) && strings.IndexByte(`*!<>\`, text[i+1]) >= 0:
			i++
		}
		part.WriteByte(text[i])
	}
	p.glob = append(p.glob, part.String())
	return p, nil
}

func (p Pattern) matches(v attribute.Value) bool {
	if p.operator == "" {
		return p.glob.Match(v.String())
	}
	var order int
	switch {
	case v.Type() == attribute.INT64:
		order = cmp.Compare(float64(v.AsInt64()), p.number)
	case v.Type() == attribute.FLOAT64 && !math.IsNaN(v.AsFloat64()):
		order = cmp.Compare(v.AsFloat64(), p.number)
	default:
		return false
	}
	sign := "<=>"[order+1]
	return strings.IndexByte(p.operator, sign) >= 0
}

// Patterns match what one of them includes and none excludes. If none
// includes, everything is included.
type Patterns []Pattern

func (ps Patterns) matchValue(v attribute.Value) bool {
	included, anyIncludes := false, false
	for _, p := range ps {
		switch {
		case !p.excludes:
			anyIncludes = true
			included = included || p.matches(v)
		case p.matches(v):
			return false
		}
	}
	return included || !anyIncludes
}

func (ps Patterns) match(s string) bool { return ps.matchValue(attribute.StringValue(s)) }

// lists is match for a list of keys to act on, where an empty list names none.
func (ps Patterns) lists(key string) bool { return len(ps) > 0 && ps.match(key) }

// covers is match for a field to remove or redact. A flag that says what a span
// lacks has to be spelled out.
func (ps Patterns) covers(key attribute.Key) bool {
	return ps.match(string(key)) && (!strings.HasPrefix(string(key), "spanmark.") || ps.spells(string(key)))
}

// spells reports whether a pattern is the key itself, with no star.
func (ps Patterns) spells(key string) bool {
	for _, p := range ps {
		if !p.excludes && len(p.glob) == 1 && p.glob[0] == key {
			return true
		}
	}
	return false
}
