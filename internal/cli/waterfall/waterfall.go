// Package waterfall draws traces in a terminal.
//
// A trace of any size takes a bounded number of rows. Repeated siblings fold
// into one, as does a recursion. Of the rows that are left the most telling are
// chosen, and under each parent one more stands for the rest.
package waterfall

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spanmark/spanmark/internal/analysis/explain"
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
	// FailedFirst chooses and draws the requests that failed before the other traces.
	FailedFirst bool
	// Details, if set, chooses the spans of which everything is written below their trace.
	Details func(spantree.Span) bool
	// Links, if set, knows the traces of the whole input.
	Links *explain.LinkIndex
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
	d := drawing{Options: opt, page: p, tree: t, verdicts: make(map[spantree.Span]*slowphase.Verdict, len(verdicts))}
	for i, v := range verdicts {
		d.verdicts[v.Span] = &verdicts[i]
	}
	for _, trace := range traces {
		d.draw(trace)
		d.linkedTraces()
		if opt.Details != nil {
			d.details()
		}
		p.Line()
		if err := p.Flush(); err != nil {
			return err
		}
	}
	d.legend()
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

type drawing struct {
	Options
	page     *page.Page
	tree     *spantree.Tree
	verdicts map[spantree.Span]*slowphase.Verdict
	// These say what the legend must explain.
	seen             trouble
	folded, detached bool

	// The rest is of the trace being drawn.
	trace    spantree.Trace
	when     spantree.Interval
	first    int
	sums     []trouble
	barWidth int
	// criticalSums has the critical time before each span, and at last of all.
	criticalSums []time.Duration
	// origins has the spans in which an error began.
	origins       map[spantree.Span]bool
	bottleneck    explain.Culprit
	hasBottleneck bool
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
	d.sumCriticalTime()
	d.bottleneck, d.hasBottleneck = explain.Bottleneck(trace)
	d.origins = map[spantree.Span]bool{}
	for _, failure := range explain.Failures(trace) {
		d.origins[failure.Span] = true
	}
	d.heading()
	d.clockShifts()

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
		trunk := page.Dim.Text("  " + l.trunk)
		noteWidth := d.page.Width() - trunk.Width()
		for _, note := range d.notes(l.row, noteWidth) {
			d.page.Line(trunk, note.Cut(noteWidth))
		}
	}
}

func (d *drawing) heading() {
	id, t := d.trace.ID(), d.sums[len(d.sums)-1]
	d.seen = d.seen.plus(t, 1)
	items := []page.Text{
		page.Bold.Text("Trace " + hex.EncodeToString(id[:])),
		page.Bold.Text(page.Duration(d.trace.Duration())),
	}
	if after := d.trace.AfterRoot().Duration(); page.WorthTelling(after, d.trace.Duration()) {
		items = append(items, page.Plain.Text(page.Offset(after)+" after the root"))
	}
	items = append(items, page.Plain.Text(termtext.Count(d.trace.Len(), "span")))
	if t.failed > 0 {
		items = append(items, page.Red.Text(termtext.Count(t.failed, "error")))
	}
	if t.unfinished > 0 {
		items = append(items, page.Yellow.Text(termtext.Number(t.unfinished)+" unfinished"))
	}
	when := page.Dim.Text(time.Unix(0, d.when.Start).UTC().Format("2006-01-02 15:04:05.000 UTC"))
	if d.page.Width() >= 110 || d.Details != nil {
		items = append(items, when)
	}
	d.page.Flow(" · ", items...)
}

// maxShifts is how many hosts with a wrong clock are named without --details.
const maxShifts = 5

func (d *drawing) clockShifts() {
	shifts := d.trace.Shifts()
	for i, s := range shifts {
		if i == maxShifts && d.Details == nil {
			d.page.Wrap("", page.Yellow, "Clock skew on "+termtext.Count(len(shifts)-i, "more host"))
			return
		}
		spans := termtext.Count(s.Spans, "span")
		d.page.Wrap("", page.Yellow, "Clock skew on "+s.Host+": "+spans+" shifted "+page.Shift(s.Least, s.Most))
	}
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
	if hasParent && s.Detached() {
		d.detached = true
		remarks = append(remarks, detachedMark)
	}
	if !hasParent && !s.ParentID().IsEmpty() && s != d.trace.Root() {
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
	add := func(needed bool, sign page.Text, meaning string) {
		if needed {
			items = append(items, append(sign, page.Dim.Text(" "+meaning)...))
		}
	}
	add(true, page.Cyan.Text(critical), "critical path")
	add(true, page.Plain.Text(running), "waiting, or off the path")
	add(d.folded, page.Cyan.Text("×n"), "folded")
	add(d.detached, page.Cyan.Text(detachedMark), "not waited for")
	add(d.seen.failed > 0, page.Red.Text(failedMark), "failed")
	add(d.seen.unfinished > 0, page.Yellow.Text(unfinishedMark), "unfinished")
	add(d.seen.slow > 0, page.Yellow.Text(slowMark), "over budget")
	d.page.Flow("   ", items...)
}
