// Package redact hides the values of attributes: those that a user's patterns name,
// before or after they are encoded, or all that a program might have hidden.
package redact

import (
	"strings"

	"github.com/spanmark/spanmark/internal/glob"
	"github.com/spanmark/spanmark/marker"
)

// Text is what the semantic conventions put in a secret's place.
const Text = "REDACTED"

// Keys returns a function that reports whether a key matches one of the
// patterns, or nil if there are none. In a pattern * matches any text, and case
// does not matter. The keys that say how to draw a span never match. A pattern
// that matches [marker.KeyStack] also matches the other stacks of a wait.
func Keys(patterns []string) func(key string) bool {
	if len(patterns) == 0 {
		return nil
	}
	folded := make([]string, len(patterns))
	for i, p := range patterns {
		folded[i] = strings.ToUpper(strings.TrimSpace(p))
	}
	matches := glob.Any(folded...)
	hidesStacks := matches(strings.ToUpper(marker.KeyStack))
	return func(key string) bool {
		if hidesStacks && (key == marker.KeyEndedByStack || key == marker.KeyBehindStack) {
			return true
		}
		return !IsFlag(key) && matches(strings.ToUpper(key))
	}
}

// IsFlag reports whether a key is one of spanmark's that say how to take a span.
func IsFlag(key string) bool {
	switch key {
	case marker.KeySchema, marker.KeyType, marker.KeySynthetic, marker.KeyUnfinished, marker.KeyStartUnknown,
		marker.KeyIncomplete, marker.KeyClockEstimated, marker.KeyKept, marker.KeyWithheld, marker.KeyCrash,
		marker.KeyKeptReason, marker.KeyFollowsNotices:
		return true
	}
	return false
}
