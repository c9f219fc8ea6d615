package mapper

import (
	"slices"

	"github.com/spanmark/spanmark/internal/mapper/rules"
	"github.com/spanmark/spanmark/marker"
)

// Stats accounts for the markers that a mapper was given. Once nothing is held,
//
//	Starts = Paired + Unfinished
//	Ends   = Paired + StartUnknown
//	Instants + Intervals + Paired + Unfinished + StartUnknown = Spans + Events + Merged + Dropped + Delivered
type Stats struct {
	// The markers taken, by phase.
	Instants, Intervals, Starts, Ends int64
	// Repeats are marker spans that had been taken before, and were left out.
	Repeats int64
	// Malformed are spans with the attribute marker.phase that are not
	// markers. They pass unchanged.
	Malformed int64

	// What became of the starts and ends.
	Paired, Unfinished, StartUnknown int64

	// Spans and Events are what the markers became. Synthetic counts the roots
	// and carriers made besides.
	Spans, Events, Synthetic int64
	// Merged counts the samples that went into the event of an earlier one.
	Merged int64
	// Dropped counts what rules dropped, a pair as one.
	Dropped int64
	// Delivered counts the spans that were left out because of [Input.Delivered].
	Delivered int64
	// Rules lists the rules that dropped or redacted something.
	Rules []RuleStats

	// Reversed intervals ended before they started, and were given no length.
	Reversed int64
	// DeadLinks were left out, since the marker they name was not there.
	DeadLinks int64
	// Late markers reached a stream after their stretch of their thread had been
	// decided, or are instants whose parent did not pass while they were held.
	Late int64
	// Early markers were decided before their time, because a stream was full.
	Early int64

	// Held is what the mapper holds now.
	Held Load
}

// A Load is an amount of held markers.
type Load struct {
	Markers int64
	// Bytes estimates their memory in a stream.
	Bytes int64
	// OpenIntervals is how many more starts than ends are among them.
	OpenIntervals int64
}

func (l Load) within(limit Load) bool {
	return l.Markers <= limit.Markers && l.Bytes <= limit.Bytes && l.OpenIntervals <= limit.OpenIntervals
}

// RuleStats says what the rules with one id took away.
type RuleStats struct {
	// ID is the rule's id or, if it has none, its place in its file.
	ID string
	// Dropped counts markers, and Redacted the fields that were removed,
	// redacted or stripped.
	Dropped, Redacted int64
}

func (e *engine) currentStats() Stats {
	s := e.stats
	s.Held.OpenIntervals = max(s.Held.OpenIntervals, 0)
	for i, counts := range e.ruleStats {
		if counts == (RuleStats{}) {
			continue
		}
		id := e.rules[i].ID
		at := slices.IndexFunc(s.Rules, func(r RuleStats) bool { return r.ID == id })
		if at < 0 {
			at = len(s.Rules)
			s.Rules = append(s.Rules, RuleStats{ID: id})
		}
		s.Rules[at].Dropped += counts.Dropped
		s.Rules[at].Redacted += counts.Redacted
	}
	return s
}

func (e *engine) countPhase(p marker.Phase) {
	switch p {
	case marker.Instant:
		e.stats.Instants++
	case marker.Interval:
		e.stats.Intervals++
	case marker.Start:
		e.stats.Starts++
		e.stats.Held.OpenIntervals++
	case marker.End:
		e.stats.Ends++
		e.stats.Held.OpenIntervals--
	}
}

// countVerdict counts what the rules took from one marker.
func (e *engine) countVerdict(v rules.Verdict) {
	if v.Dropped {
		e.stats.Dropped++
		e.ruleStats[v.DroppedBy].Dropped++
		return
	}
	for _, rule := range v.Redactions {
		e.ruleStats[rule].Redacted++
	}
}
