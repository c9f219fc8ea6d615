package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spanmark/spanmark/internal/format"
	"github.com/spanmark/spanmark/internal/mapper"
	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/internal/termtext"
)

// A Summary says what an input was and what came of it.
type Summary struct {
	Name   string
	Format Format
	// Compression lists the layers that were unpacked, outermost first.
	Compression []string
	// Bytes is how many were read, counted after decompression.
	Bytes int64

	// Spans is how many were yielded, and Repeats how many more were dropped.
	Spans, Repeats int
	Mapping        mapper.Stats

	// Warnings holds the first warnings, and Omitted counts the others.
	Warnings []format.Warning
	Omitted  int
	// Damaged says that part of the input could not be read.
	Damaged bool
	// Withheld says that values were withheld: see [OwedOptions.Reveal].
	Withheld bool
	// Unconfirmed says that [OwedOptions] left out records which were acknowledged, but
	// which the backend refused or is not known to have.
	Unconfirmed bool

	timeless, nameless int
	// kinds has the kinds of fault that Warnings has one of, and kindNotes counts those that are no damage.
	kinds     map[string]*faultKind
	kindNotes int
}

func (s *Summary) count(span surveyed) {
	s.Spans++
	if span.timeless {
		s.timeless++
	}
	if span.nameless {
		s.nameless++
	}
}

func (s *Summary) noteGaps() {
	if s.timeless > 0 {
		s.warn(format.Note("kept " + termtext.Count(s.timeless, "span") + " with no start time"))
	}
	if s.nameless > 0 {
		s.warn(format.Note("kept " + termtext.Count(s.nameless, "span") + " with no trace id or no span id"))
	}
}

// whyNone explains that there are no spans, as the end of a sentence.
func (s *Summary) whyNone(defaultRules rules.List) string {
	if i := slices.IndexFunc(s.Warnings, func(w format.Warning) bool { return w.Damage }); i >= 0 {
		damage := ": " + s.Warnings[i].String()
		if s.Mapping.Dropped > 0 {
			return damage + "; of the rest, " + s.allDropped(defaultRules)
		}
		return damage
	}
	if s.Mapping.Dropped > 0 {
		return ": " + s.allDropped(defaultRules)
	}
	why, separator := "", ": "
	for _, w := range s.Warnings {
		why, separator = why+separator+w.Message, "; "
	}
	return why
}

// allDropped says which rules dropped every marker, and whether --keep-all would help.
func (s *Summary) allDropped(defaultRules rules.List) string {
	which := "the rules dropped every marker" + byRule(s.Mapping.Rules, dropped)
	isDefaultDrop := func(r mapper.RuleStats) bool {
		hasID := func(rule rules.Rule) bool { return rule.ID == r.ID && rule.Drop != nil }
		return r.Dropped > 0 && slices.ContainsFunc(defaultRules, hasID)
	}
	if slices.ContainsFunc(s.Mapping.Rules, isDefaultDrop) {
		return which + "; --keep-all keeps what the default rules drop"
	}
	return which + "; change your own rules, since --keep-all turns off only the default ones"
}

func dropped(r mapper.RuleStats) int64 { return r.Dropped }

// Losses says, a sentence each, what was read and then left out or changed.
func (s *Summary) Losses() []string {
	var notes []string
	m := s.Mapping
	if m.Dropped > 0 {
		notes = append(notes, fmt.Sprintf("rules kept %s and dropped %s%s",
			termtext.Count(m.Spans+m.Events+m.Merged, "marker"), termtext.Count(m.Dropped, "marker"),
			byRule(m.Rules, dropped)))
	}
	if list := byRule(m.Rules, func(r mapper.RuleStats) int64 { return r.Redacted }); list != "" {
		notes = append(notes, "rules removed private data"+list)
	}
	if m.Repeats > 0 {
		notes = append(notes, "dropped "+termtext.Count(m.Repeats, "repeated marker"))
	}
	if m.Malformed > 0 {
		notes = append(notes, "passed on "+termtext.Count(m.Malformed, "malformed marker span")+" unmapped")
	}
	if m.Reversed > 0 {
		intervals := termtext.Count(m.Reversed, "interval")
		notes = append(notes, "gave no length to "+intervals+" whose end came before its start")
	}
	if m.DeadLinks > 0 {
		notes = append(notes, "left out "+termtext.Count(m.DeadLinks, "link")+" to markers that are dropped or missing")
	}
	if s.Repeats > 0 {
		notes = append(notes, "dropped "+termtext.Count(s.Repeats, "repeated span"))
	}
	return notes
}

// Markers returns how many markers the input held.
func (s *Summary) Markers() int64 {
	m := s.Mapping
	return m.Instants + m.Intervals + m.Starts + m.Ends
}

// byRule lists the rules with the highest counts, in brackets.
func byRule(all []mapper.RuleStats, count func(mapper.RuleStats) int64) string {
	const most = 4
	counted := slices.DeleteFunc(slices.Clone(all), func(r mapper.RuleStats) bool { return count(r) == 0 })
	if len(counted) == 0 {
		return ""
	}
	slices.SortStableFunc(counted, func(a, b mapper.RuleStats) int { return cmp.Compare(count(b), count(a)) })
	var parts []string
	for _, r := range counted[:min(len(counted), most)] {
		parts = append(parts, r.ID+" "+termtext.Number(count(r)))
	}
	if len(counted) > most {
		parts = append(parts, termtext.Count(len(counted)-most, "more rule"))
	}
	return " (" + strings.Join(parts, ", ") + ")"
}
