// Package glob matches names against patterns in which * stands for any text.
// Unlike with [path.Match], a slash or a bracket is ordinary, as both are in the
// names of spans.
package glob

import (
	"slices"
	"strings"
)

// A Pattern is the text between a pattern's stars. It has at least one part.
type Pattern []string

// Match reports whether the pattern covers all of s.
func (p Pattern) Match(s string) bool {
	if len(p) == 1 {
		return s == p[0]
	}
	s, ok := strings.CutPrefix(s, p[0])
	for _, part := range p[1 : len(p)-1] {
		if ok {
			_, s, ok = strings.Cut(s, part)
		}
	}
	return ok && strings.HasSuffix(s, p[len(p)-1])
}

// Any returns a function that reports whether one of the patterns matches.
func Any(patterns ...string) func(string) bool {
	parsed := make([]Pattern, len(patterns))
	for i, p := range patterns {
		parsed[i] = strings.Split(p, "*")
	}
	return func(s string) bool {
		return slices.ContainsFunc(parsed, func(p Pattern) bool { return p.Match(s) })
	}
}
