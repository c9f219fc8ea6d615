// Package waterfall draws traces in a terminal.
//
// A trace of any size takes a bounded number of rows. Repeated siblings fold
// into one, as does a recursion. Of the rows that are left the most telling are
// chosen, and under each parent one more stands for the rest.
package waterfall

import (
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

// Options say how much is drawn. The zero value draws every trace, folded.
type Options struct {
	// Traces, if above zero, is how many of the slowest traces are drawn.
	Traces int
	// Rows, if above zero, is how many rows a trace may take, give or take one.
	Rows int
	// Unfold gives each span a row of its own.
	Unfold bool
}

// Write draws the traces of t by start, with the verdicts on their spans.
func Write(p *page.Page, t *spantree.Tree, verdicts []slowphase.Verdict, opt Options) error {
	traces, all := t.Traces(), t.Traces()
	if opt.Traces > 0 {
		all = t.Slowest()
		traces = all[:min(opt.Traces, len(all))]
		spantree.ByStart(traces)
	}
	d := drawing{Options: opt, page: p, verdicts: make(map[spantree.Span]*slowphase.Verdict, len(verdicts))}
	for i, v := range verdicts {
		d.verdicts[v.Span] = &verdicts[i]
	}
	for _, trace := range traces {
		d.draw(trace)
		p.Line()
		if err := p.Flush(); err != nil {
			return err
		}
	}
	d.legend()
	if len(traces) < len(all) {
		tracks := spantree.CountTracks(all)
		p.Flow(" · ", page.Dim.Textf("The slowest %d of %s", len(traces), page.Traces(len(all)-tracks, tracks)),
			page.Dim.Text("choose with --trace, --slowest or --all"))
	}
	return p.Flush()
}

type drawing struct {
	Options
	page     *page.Page
	verdicts map[spantree.Span]*slowphase.Verdict
	// seen and folded say what the legend must explain.
	seen   trouble
	folded bool

	// The rest is of the trace being drawn.
	trace    spantree.Trace
	when     spantree.Interval
	first    int
	sums     []trouble
	barWidth int
}

// A line is a row in its place in the tree.
type line struct {
	*row
	// branch leads to the row's name, and trunk goes on below it.
	branch, trunk string
	label         page.Text
}

func (d *drawing) draw(trace spantree.Trace) {
	const timeWidth, gaps = 7, 4
	d.trace, d.when = trace, trace.Interval()
	d.countTrouble()
	d.heading()

	room := d.page.Width() - timeWidth - gaps
	lines := d.lines(room / 2)
	labelWidth := 0
	for _, l := range lines {
		labelWidth = max(labelWidth, page.Plain.Text(l.branch).Width()+l.label.Width())
	}
	labelWidth = min(labelWidth, room*3/5)
	d.barWidth = room - labelWidth
	d.page.Line(page.Space(labelWidth+timeWidth+gaps), page.Dim.Text(d.axis()))
	for _, l := range lines {
		_, t := d.count(l.row)
		branch := page.Dim.Text(l.branch)
		d.page.Line(t.mark(), page.Space(1), branch, l.label.Left(labelWidth-branch.Width()),
			page.Plain.Text(page.Duration(l.time)).Right(timeWidth), page.Space(2), d.bar(l.row))
		for _, note := range d.notes(l.row) {
			trunk := page.Dim.Text("  " + l.trunk)
			d.page.Line(trunk, note.Cut(d.page.Width()-trunk.Width()))
		}
	}
}

func (d *drawing) heading() {
	id, t := d.trace.ID(), d.sums[len(d.sums)-1]
	d.seen = d.seen.plus(t, 1)
	items := []page.Text{
		page.Bold.Text("Trace " + hex.EncodeToString(id[:])),
		page.Bold.Text(page.Duration(d.when.Duration())),
		page.Plain.Text(termtext.Count(d.trace.Len(), "span")),
	}
	if t.failed > 0 {
		items = append(items, page.Red.Text(termtext.Count(t.failed, "error")))
	}
	if t.unfinished > 0 {
		items = append(items, page.Yellow.Text(termtext.Number(t.unfinished)+" unfinished"))
	}
	when := page.Dim.Text(time.Unix(0, d.when.Start).UTC().Format("2006-01-02 15:04:05.000 UTC"))
	if d.page.Width() >= 110 {
		items = append(items, when)
	}
	d.page.Flow(" · ", items...)
}

// lines lists the chosen rows, parents first. A branch is at most half of
// labelWidth; below that depth it gives the depth as a number.
func (d *drawing) lines(labelWidth int) (lines []line) {
	type level struct {
		rows  []*row
		trunk string
	}
	deepest := labelWidth / 4
	for stack := []level{{rows: d.choose().visible()}}; len(stack) > 0; {
		top, depth := &stack[len(stack)-1], len(stack)-1
		if len(top.rows) == 0 {
			stack = stack[:depth]
			continue
		}
		l := line{row: top.rows[0], trunk: top.trunk}
		top.rows, l.label = top.rows[1:], d.label(l.row)
		switch {
		case depth == 0:
		case depth > deepest:
			number := []rune(termtext.Number(depth) + "┆ ")
			l.branch = string([]rune(l.trunk)[:max(2*deepest-len(number), 0)]) + string(number)
		case len(top.rows) > 0:
			l.branch, l.trunk = top.trunk+"├ ", top.trunk+"│ "
		default:
			l.branch, l.trunk = top.trunk+"└ ", top.trunk+"  "
		}
		children := l.visible()
		stack = append(stack, level{children, l.trunk})
		if len(children) > 0 {
			l.trunk += "│ "
		} else {
			l.trunk += "  "
		}
		lines = append(lines, l)
	}
	return lines
}

// label names a row's service only where it differs from its parent's.
func (d *drawing) label(r *row) (label page.Text) {
	s := r.spans[0]
	if r.rest {
		spans, _ := d.count(r)
		return page.Dim.Text("… " + termtext.Count(spans, "more span"))
	}
	parent, hasParent := s.Parent()
	if !hasParent || parent.Service() != s.Service() {
		label = slices.Concat(page.Bold.Text(s.Service()), page.Space(1))
	}
	label = append(label, page.Plain.Text(s.Name())...)
	var remarks []string
	if len(r.spans) > 1 {
		d.folded = true
		remarks = append(remarks, "×"+termtext.Number(len(r.spans)))
	}
	if r.nested {
		remarks = append(remarks, "nested")
	}
	if !hasParent && !s.ParentID().IsEmpty() && s.Index() != d.first {
		remarks = append(remarks, "(no parent)")
	}
	if len(r.spans) == 1 && s.Flag(marker.KeyIncomplete) {
		remarks = append(remarks, "(incomplete)")
	}
	if len(remarks) > 0 {
		label = append(label, page.Cyan.Text(" "+strings.Join(remarks, " "))...)
	}
	return label
}

func (d *drawing) legend() {
	var items []page.Text
	explain := func(needed bool, sign page.Text, meaning string) {
		if needed {
			items = append(items, append(sign, page.Dim.Text(" "+meaning)...))
		}
	}
	explain(true, page.Cyan.Text(critical), "critical path")
	explain(true, page.Plain.Text(running), "waiting, or off the path")
	explain(d.folded, page.Cyan.Text("×n"), "folded")
	explain(d.seen.failed > 0, page.Red.Text(failedMark), "failed")
	explain(d.seen.unfinished > 0, page.Yellow.Text(unfinishedMark), "unfinished")
	explain(d.seen.slow > 0, page.Yellow.Text(slowMark), "over budget")
	d.page.Flow("   ", items...)
}
