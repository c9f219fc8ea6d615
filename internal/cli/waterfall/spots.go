package waterfall

import (
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/spantree"
	"github.com/spanmark/spanmark/internal/cli/hotspot"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

// This file has the notes that say where in the code a row's time went.

const (
	// maxSpots is how many such notes a row has.
	maxSpots = 3
	// A time is worth a line if it is one part in rowShare of its row's time, and one in
	// traceShare of the trace's.
	rowShare, traceShare = 10, 20
)

// isTelling reports whether a time inside the spans of a row is worth a line.
func (c *Chart) isTelling(d time.Duration, in *row) bool {
	return d >= in.time/rowShare && d >= c.When.Duration()/traceShare
}

// spotNotes tells of the functions and waits that took most of the own time of a row's spans.
func (c *Chart) spotNotes(r *row, width int) (notes []page.Text) {
	if r.rest || !c.tree.HasInsides() {
		return nil
	}
	var tally hotspot.Tally
	var own time.Duration
	for _, s := range r.spans {
		tally.Add(s)
		own = spantree.Add(own, s.OwnTime())
	}
	var explained time.Duration
	told := 0
	for _, spot := range tally.Ranked() {
		// What other goroutines waited for matters only if the span may have been waiting for them.
		isBesideThePoint := spot.Background && (explained > own/2 || !c.isTelling(own, r))
		if told == maxSpots || isBesideThePoint {
			break
		}
		if !spot.Background && !spot.IsForOtherGoroutines() {
			explained = spantree.Add(explained, spot.Time)
		}
		if c.isTelling(spot.Time, r) {
			notes = append(notes, joinClauses(c.spotClauses(spot), width)...)
			told++
		}
	}
	return notes
}

// spotClauses returns the parts of a spot's sentence, which commas divide.
func (c *Chart) spotClauses(spot hotspot.Spot) []string {
	clauses := []string{page.Duration(spot.Time) + " " + spot.String()}
	if spot.Kind != hotspot.Waiting {
		return clauses
	}
	var ofLongest []string
	if spot.Example.Flag(marker.KeyWaitOngoing) {
		ofLongest = append(ofLongest, "still waiting")
	}
	if holder, isKnown := hotspot.EndedBy(spot.Example); isKnown {
		ofLongest = append(ofLongest, "released by "+c.holderName(holder))
	}
	if holder, isKnown := hotspot.Behind(spot.Example); isKnown {
		ofLongest = append(ofLongest, "behind "+c.holderName(holder))
	}
	if spot.Waits > 1 {
		clauses = append(clauses, termtext.Count(spot.Waits, "time"))
		if len(ofLongest) > 0 {
			ofLongest[0] = "the longest " + ofLongest[0]
		}
	}
	return append(clauses, ofLongest...)
}

// holderName names a holder's span if the input has its trace, and else its function.
func (c *Chart) holderName(h hotspot.Holder) string {
	if !h.HasLink {
		return h.Function
	}
	name, inInput := c.options.Links.SpanName(h.Link.TraceID, h.Link.SpanID)
	if !inInput {
		name = h.Function
	}
	if name == "" {
		name = "a span"
	}
	if h.Link.TraceID == c.Trace.ID() {
		return name + " (this trace)"
	}
	// An id of 64 bits goes by its own first digits.
	digits := strings.TrimPrefix(spantree.HexID(h.Link.TraceID), "0000000000000000")
	return name + " (trace " + digits[:4] + "…)"
}

// joinClauses breaks a sentence after a comma, where it does not fit a width.
func joinClauses(clauses []string, width int) (lines []page.Text) {
	var items []page.Text
	for i, clause := range clauses {
		if i < len(clauses)-1 {
			clause += ","
		}
		items = append(items, page.Cyan.Text(page.OneLine(clause)))
	}
	const indent = 2
	lines = page.Pack(width-indent, " ", items...)
	for i := 1; i < len(lines); i++ {
		lines[i] = slices.Concat(page.Space(indent), lines[i])
	}
	return lines
}
