package waterfall

import (
	"slices"
	"sort"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

// This file has the notes that say why: why a row failed, and why the trace was slow.

// maxMessages is how many different failures the notes of one row tell of.
const maxMessages = 3

// A failureGroup is the failed spans of a row that have one message.
type failureGroup struct {
	message string
	count   int
	// origin is the first of them in which the error began, if hasOrigin.
	origin    spantree.Span
	hasOrigin bool
}

// failureGroups puts first the groups in which an error began.
func (c *Chart) failureGroups(r *row) (groups []failureGroup) {
	indexes := map[string]int{}
	for s := range c.spansOf(r) {
		if !s.Failed() {
			continue
		}
		message := explain.Message(s)
		i, known := indexes[message]
		if !known {
			i, indexes[message] = len(groups), len(groups)
			groups = append(groups, failureGroup{message: message})
		}
		groups[i].count++
		if c.origins[s] && !groups[i].hasOrigin {
			groups[i].origin, groups[i].hasOrigin = s, true
		}
	}
	sort.SliceStable(groups, func(i, j int) bool { return groups[i].hasOrigin && !groups[j].hasOrigin })
	return groups
}

// failureNotes says why the spans of a row failed, with the clues where an error began.
// It reports whether those included the clues of the trace's bottleneck.
func (c *Chart) failureNotes(r *row, spans, width int) (notes []page.Text, toldOfBottleneck bool) {
	groups := c.failureGroups(r)
	for _, g := range groups[:min(len(groups), maxMessages)] {
		note := countOf(g.count, spans, "failed")
		if g.message != "" {
			note += ": " + page.OneLine(g.message)
		}
		var clues []page.Text
		if g.hasOrigin {
			isBottleneck := c.hasBottleneck && g.origin == c.bottleneck.Span
			toldOfBottleneck = toldOfBottleneck || isBottleneck
			clues = c.clueLines(g.origin, explain.Question{Slow: isBottleneck, Failed: true}, width)
		}
		if len(clues) > 0 {
			notes = append(notes, page.Pack(width, " · ", page.Red.Text(note), spanName(r, g.origin))...)
			notes = append(notes, clues...)
		} else if note != "failed" {
			notes = append(notes, page.Red.Text(note))
		}
	}
	if more := len(groups) - maxMessages; more > 0 {
		notes = append(notes, page.Red.Text("and "+termtext.Count(more, "other message")))
	}
	return notes, toldOfBottleneck
}

// bottleneckNotes gives the clues of the longest part of the critical path, if the row has that.
func (c *Chart) bottleneckNotes(r *row, width int) []page.Text {
	s := c.bottleneck.Span
	if !c.hasBottleneck || !r.has(s) {
		return nil
	}
	clues := c.clueLines(s, explain.Question{Slow: true}, width)
	if len(clues) == 0 {
		return nil
	}
	title := page.Cyan.Text(page.Duration(s.OwnCriticalTime()) + " of the critical path")
	return append(page.Pack(width, " · ", title, spanName(r, s)), clues...)
}

// spanName gives the id that --span takes, and the span's name if the row does not.
func spanName(r *row, s spantree.Span) page.Text {
	if r.rest {
		return page.Dim.Text(s.Name() + ", span " + s.ID().String())
	}
	return page.Dim.Text("span " + s.ID().String())
}

func (c *Chart) clueLines(s spantree.Span, q explain.Question, width int) []page.Text {
	return ClueLines(s, q, width, c.options.seeDetails)
}

// ClueLines returns a span's telling attributes, and then its telling events, on lines of a
// width. The advice follows the count of the other events.
func ClueLines(s spantree.Span, q explain.Question, width int, advice string) (lines []page.Text) {
	add := func(items []page.Text) {
		for i, line := range page.Pack(width-4, " · ", items...) {
			lines = append(lines, slices.Concat(page.Space(2+2*min(i, 1)), line))
		}
	}
	clues := explain.CluesOf(s, q)
	add(attributeItems(clues.Attributes))
	for _, e := range clues.Events {
		title := slices.Concat(page.Dim.Text(page.Offset(e.Offset)+" "), page.Plain.Text(page.OneLine(e.Name)))
		items := append([]page.Text{title}, attributeItems(e.Attributes)...)
		if frame := traceback.OwnFrame(marker.ParseStack(e.Stack)); frame.File != "" {
			items = append(items, page.Plain.Text("in "+traceback.Place(frame)))
		}
		add(items)
	}
	if clues.OtherEvents > 0 {
		add([]page.Text{page.Dim.Text(termtext.Count(clues.OtherEvents, "more event") + advice)})
	}
	return lines
}

func attributeItems(attributes []explain.Attribute) (items []page.Text) {
	for _, a := range attributes {
		items = append(items, slices.Concat(page.Dim.Text(a.Key+"="), page.Plain.Text(page.OneLine(a.Value))))
	}
	return items
}
