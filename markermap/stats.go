package markermap

import "github.com/spanmark/spanmark/internal/mapper"

// Stats accounts for the markers that a mapper was given. Once nothing is held,
//
//	Starts = Paired + Unfinished
//	Ends   = Paired + StartUnknown
//	Instants + Intervals + Paired + Unfinished + StartUnknown = Spans + Events + Merged + Dropped
type Stats struct {
	// The markers taken, by phase.
	Instants, Intervals, Starts, Ends int64
	// Repeats are marker spans that had been taken before, and were left out.
	Repeats int64
	// Malformed are spans with the attribute marker.phase that are not
	// markers, and pass unchanged, and markers of no known phase.
	Malformed int64
	// Held counts the markers that are not decided yet.
	Held int64

	// What became of the starts and ends.
	Paired, Unfinished, StartUnknown int64

	// Spans and Events are what the markers became. Synthetic counts the roots
	// and carriers made besides.
	Spans, Events, Synthetic int64
	// Merged counts the samples that went into the event of an earlier one.
	Merged int64
	// Dropped counts what rules dropped, a pair as one.
	Dropped int64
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
}

// RuleStats says what the rules with one id took away.
type RuleStats struct {
	// ID is the rule's id or, if it has none, its place in its file.
	ID string
	// Dropped counts markers, and Redacted the fields that were removed,
	// redacted or stripped.
	Dropped, Redacted int64
}

func statsOf(s mapper.Stats) Stats {
	out := Stats{
		Instants: s.Instants, Intervals: s.Intervals, Starts: s.Starts, Ends: s.Ends,
		Repeats: s.Repeats, Malformed: s.Malformed, Held: s.Held.Markers,
		Paired: s.Paired, Unfinished: s.Unfinished, StartUnknown: s.StartUnknown,
		Spans: s.Spans, Events: s.Events, Merged: s.Merged, Synthetic: s.Synthetic, Dropped: s.Dropped,
		Reversed: s.Reversed, DeadLinks: s.DeadLinks, Late: s.Late, Early: s.Early,
	}
	for _, rule := range s.Rules {
		out.Rules = append(out.Rules, RuleStats(rule))
	}
	return out
}
