package rules

import (
	"fmt"
	"slices"

	"go.opentelemetry.io/otel/attribute"

	"github.com/spanmark/spanmark/marker"
)

// A use is what a rule that is being watched has met so far.
type use struct {
	matched bool
	// unmet has the patterns of the rule's actions that have covered no field yet.
	unmet []actionPattern
}

type actionPattern struct {
	action string
	// only has the one pattern.
	only Patterns
}

// Watch has the rules note what they match, for [List.Idle]. Copies of them note it too,
// so they must not be applied concurrently from then on.
func (list List) Watch() {
	for i := range list {
		rule := &list[i]
		rule.use = new(use)
		rule.use.expect("redact", rule.Redact)
		rule.use.expect("strip_url", rule.StripURL)
		rule.use.expect("drop_fields", rule.DropFields)
	}
}

func (u *use) expect(action string, keys Patterns) {
	for i, p := range keys {
		if !p.excludes {
			u.unmet = append(u.unmet, actionPattern{action, keys[i : i+1]})
		}
	}
}

// noteMatch notes that the rule matched a marker. A nil use notes nothing.
func (u *use) noteMatch() {
	if u != nil {
		u.matched = true
	}
}

// noteFields notes which patterns cover a field of a draft that the rule works on.
func (u *use) noteFields(d *Draft) {
	if u == nil {
		return
	}
	u.unmet = slices.DeleteFunc(u.unmet, func(p actionPattern) bool {
		isCovered := func(field attribute.KeyValue) bool { return p.only.covers(field.Key) }
		return slices.ContainsFunc(d.Fields, isCovered) || p.only.spells(keyName) ||
			d.Stack != "" && p.only.match(marker.KeyStack) || d.Window != "" && p.only.match(marker.KeyWindow)
	})
}

// Idle says, a sentence each, which of the watched rules or of their keys have met nothing.
func (list List) Idle() (sentences []string) {
	for _, rule := range list {
		switch {
		case rule.use == nil:
		case !rule.use.matched && rule.Redact != nil:
			sentences = append(sentences, fmt.Sprintf("the rule %q hid nothing: it %s", rule.ID, matchedNone))
		case !rule.use.matched:
			sentences = append(sentences, fmt.Sprintf("the rule %q %s", rule.ID, matchedNone))
		default:
			for _, p := range rule.use.unmet {
				const unmet = "%s %q of the rule %q hid nothing: no marker that the rule matched has such a field"
				sentences = append(sentences, fmt.Sprintf(unmet, p.action, p.only[0].text, rule.ID))
			}
		}
	}
	return sentences
}

const matchedNone = "matched no marker, or only ones that another rule drops"
