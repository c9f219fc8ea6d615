// Package waterfall lays out traces as waterfalls, and draws them in a terminal.
//
// A trace of any size takes a bounded number of rows. Repeated siblings fold
// into one, as does a recursion. Of the rows that are left the most telling are
// chosen, and under each parent one more stands for the rest.
//
// A [Chart] is the result: rows, bars, notes and details. [Write] draws charts
// as text, and the HTML page draws the same ones.
package waterfall

import (
	"fmt"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/explain"
	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
)

// UsualRows is about how many rows a trace takes, unless the user says otherwise.
const UsualRows = 40

// Options say how much is drawn. The zero value draws every trace, folded.
type Options struct {
	// Traces, if above zero, is how many of the slowest traces are drawn.
	Traces int
	// Rows, if above zero, is how many rows a trace may take, give or take one.
	Rows int
	// Unfold gives each span a row of its own.
	Unfold bool
	// FailedFirst chooses and draws the requests that failed before the other traces.
	FailedFirst bool
	// Details, if set, chooses the spans of which everything is written below their trace.
	Details func(spantree.Span) bool
	// Links, if set, knows the traces of the whole input.
	Links *explain.LinkIndex

	// seeDetails follows a count of what only the details have.
	seeDetails string
}

// Write draws the traces of t by start, with the verdicts on their spans.
func Write(p *page.Page, t *spantree.Tree, verdicts []slowphase.Verdict, opt Options) error {
	all := slices.Clone(t.Traces())
	traces := all
	if opt.Traces > 0 {
		all = t.Slowest()
		if opt.FailedFirst {
			spantree.FailedFirst(all)
		}
		traces = all[:min(opt.Traces, len(all))]
		spantree.ByStart(traces)
	}
	if opt.FailedFirst {
		spantree.FailedFirst(traces)
	}
	opt.seeDetails = "; see --details"
	charter := NewCharter(t, verdicts, opt)
	var signs Signs
	for _, trace := range traces {
		chart := charter.Chart(trace)
		signs.Add(chart.Signs)
		drawing{chart, p}.draw()
		p.Line()
		if err := p.Flush(); err != nil {
			return err
		}
	}
	bars := []page.Text{
		explained(page.Cyan.Text(critical), "critical path"),
		explained(page.Plain.Text(running), "waiting, or off the path"),
	}
	p.Flow("   ", append(bars, signs.Legend()...)...)
	if len(traces) < len(all) {
		tracks := spantree.CountTracks(all)
		chosen := fmt.Sprintf("The slowest %d of %s", len(traces), page.Traces(len(all)-tracks, tracks))
		if opt.FailedFirst {
			chosen += ", failed requests first"
		}
		p.Flow(" · ", page.Dim.Text(chosen), page.Dim.Text("choose with --trace, --slowest or --all"))
	}
	return p.Flush()
}

// A drawing is a chart on its way to a terminal.
type drawing struct {
	*Chart
	page *page.Page
}

func (d drawing) draw() {
	items := append([]page.Text{page.Bold.Text("Trace " + spantree.HexID(d.Trace.ID()))}, d.Figures()...)
	if d.page.Width() >= 110 || d.options.Details != nil {
		items = append(items, d.Start())
	}
	d.page.Flow(" · ", items...)
	for _, shift := range d.ClockShifts() {
		d.page.Paragraph(shift)
	}
	d.rows()
	for _, linked := range d.LinkedTraces() {
		d.page.Paragraph(linked)
	}
	if d.options.Details != nil {
		d.details()
	}
}

func (d drawing) rows() {
	const timeWidth, gaps = 7, 4
	room := d.page.Width() - timeWidth - gaps
	lines := d.lines(room / 2)
	labelWidth := 0
	for _, l := range lines {
		labelWidth = max(labelWidth, page.Plain.Text(l.branch).Width()+l.Label.Width())
	}
	labelWidth = min(labelWidth, room*3/5)
	barWidth := room - labelWidth
	d.page.Line(page.Space(labelWidth+timeWidth+gaps), page.Dim.Text(d.axis(barWidth)))
	for _, l := range lines {
		branch := page.Dim.Text(l.branch)
		d.page.Line(l.Mark, page.Space(1), branch, l.Label.Left(labelWidth-branch.Width()),
			page.Plain.Text(page.Duration(l.Time)).Right(timeWidth), page.Space(2), barText(d.Bar(l.Row, barWidth)))
		trunk := page.Dim.Text("  " + l.trunk)
		noteWidth := d.page.Width() - trunk.Width()
		for _, note := range d.Notes(l.Row, noteWidth) {
			d.page.Line(trunk, note.Cut(noteWidth))
		}
	}
}

// A line is a row with the branches of the tree.
type line struct {
	Row
	// branch leads to the row's name, and trunk goes on below it.
	branch, trunk string
}

// lines gives each row its branch. A branch is at most half of labelWidth; below
// that depth it gives the depth as a number.
func (d drawing) lines(labelWidth int) (lines []line) {
	deepest := labelWidth / 4
	trunks := []string{""} // What stands before the branches, by depth.
	for _, r := range d.Rows {
		before := trunks[r.Depth]
		l := line{Row: r, trunk: before}
		switch {
		case r.Depth == 0:
		case r.Depth > deepest:
			number := []rune(termtext.Number(r.Depth) + "┆ ")
			l.branch = string([]rune(before)[:max(2*deepest-len(number), 0)]) + string(number)
		case r.hasSibling:
			l.branch, l.trunk = before+"├ ", before+"│ "
		default:
			l.branch, l.trunk = before+"└ ", before+"  "
		}
		trunks = append(trunks[:r.Depth+1], l.trunk)
		if r.hasChildren {
			l.trunk += "│ "
		} else {
			l.trunk += "  "
		}
		lines = append(lines, l)
	}
	return lines
}
