// Package pattern matches names and attribute values, as the mapping rules and the
// command's filters do. docs/mapping.md describes the syntax.
package pattern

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

// ParseValue reads a pattern for a field's value, which may be a comparison.
func ParseValue(text string) (Pattern, error) {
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
	return Parse(text)
}

// Parse reads a pattern for a name or a key. Any text is one.
func Parse(text string) (Pattern, error) {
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

// Text returns a glob as it was written.
func (p Pattern) Text() string { return p.text }

// Excludes reports whether the pattern was written with a leading "!".
func (p Pattern) Excludes() bool { return p.excludes }

// Compares reports whether the pattern is a comparison with a number.
func (p Pattern) Compares() bool { return p.operator != "" }

// A List matches what one of its patterns includes and none excludes. If none
// includes, everything is included.
type List []Pattern

// MatchValue reports whether the list matches a value.
func (l List) MatchValue(v attribute.Value) bool {
	included, anyIncludes := false, false
	for _, p := range l {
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

// Match reports whether the list matches a text.
func (l List) Match(s string) bool { return l.MatchValue(attribute.StringValue(s)) }

// Spells reports whether a pattern is the text itself, with no star.
func (l List) Spells(s string) bool {
	for _, p := range l {
		if !p.excludes && len(p.glob) == 1 && p.glob[0] == s {
			return true
		}
	}
	return false
}
