package waterfall

import (
	"cmp"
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

// A Charter makes the charts of one tree's traces.
type Charter struct {
	options  Options
	tree     *spantree.Tree
	verdicts map[spantree.Span]*slowphase.Verdict
}

// NewCharter takes a tree and the verdicts on its spans. The caller chooses the traces, so
// the options Traces and FailedFirst have no effect.
func NewCharter(t *spantree.Tree, verdicts []slowphase.Verdict, opt Options) *Charter {
	bySpan := make(map[spantree.Span]*slowphase.Verdict, len(verdicts))
	for i, v := range verdicts {
		bySpan[v.Span] = &verdicts[i]
	}
	return &Charter{opt, t, bySpan}
}

// A Chart is what the waterfall of one trace shows, whatever it is drawn on.
type Chart struct {
	Trace spantree.Trace
	// When is the time that the bars cover.
	When spantree.Interval
	// Rows has each parent before its children.
	Rows  []Row
	Signs Signs

	options  Options
	tree     *spantree.Tree
	verdicts map[spantree.Span]*slowphase.Verdict
	// first is the index of the trace's first span.
	first int
	// sums has the trouble before each span, and at last of all.
	sums []trouble
	// criticalSums has the critical time before each span, and at last of all.
	criticalSums []time.Duration
	// origins has the spans in which an error began.
	origins       map[spantree.Span]bool
	bottleneck    explain.Culprit
	hasBottleneck bool
}

// A Row is a span, or several that are folded, in its place in a chart.
type Row struct {
	Depth int
	// Mark is the sign of the worst trouble in the row, or a space.
	Mark  page.Text
	Label page.Text
	// Time is that in which any of its spans ran.
	Time time.Duration
	// Spans counts the spans that it stands for.
	Spans int

	row                     *row
	hasChildren, hasSibling bool // The sibling comes after it.
}

// Chart folds a trace, and chooses its rows.
func (from *Charter) Chart(trace spantree.Trace) *Chart {
	c := &Chart{Trace: trace, When: trace.Interval(), options: from.options, tree: from.tree, verdicts: from.verdicts}
	c.countTrouble()
	c.sumCriticalTime()
	c.bottleneck, c.hasBottleneck = explain.Bottleneck(trace)
	c.origins = map[spantree.Span]bool{}
	for _, failure := range explain.Failures(trace) {
		c.origins[failure.Span] = true
	}
	c.Signs.trouble = c.sums[len(c.sums)-1]
	c.listRows()
	return c
}

func (c *Chart) listRows() {
	for stack := [][]*row{c.choose().visible()}; len(stack) > 0; {
		depth := len(stack) - 1
		if len(stack[depth]) == 0 {
			stack = stack[:depth]
			continue
		}
		r := stack[depth][0]
		stack[depth] = stack[depth][1:]
		children := r.visible()
		spans, t := c.count(r)
		c.Rows = append(c.Rows, Row{
			Depth: depth, Mark: t.mark(), Label: c.label(r), Time: r.time, Spans: spans,
			row: r, hasChildren: len(children) > 0, hasSibling: len(stack[depth]) > 0,
		})
		stack = append(stack, children)
	}
}

// label names a row's service only where it differs from its parent's.
func (c *Chart) label(r *row) (label page.Text) {
	s := r.spans[0]
	if r.rest {
		spans, _ := c.count(r)
		return page.Dim.Text("… " + termtext.Count(spans, "more span"))
	}
	parent, hasParent := s.Parent()
	if !hasParent || parent.Service() != s.Service() {
		label = slices.Concat(page.Bold.Text(s.Service()), page.Space(1))
	}
	label = append(label, page.Plain.Text(s.Name())...)
	var remarks []string
	if len(r.spans) > 1 {
		c.Signs.folded = true
		remarks = append(remarks, "×"+termtext.Number(len(r.spans)))
	}
	if r.nested {
		remarks = append(remarks, "nested")
	}
	if hasParent && s.Detached() {
		c.Signs.detached = true
		remarks = append(remarks, detachedMark)
	}
	if !hasParent && !s.ParentID().IsEmpty() && s != c.Trace.Root() {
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

// Figures returns the items that sum up the trace: its time, spans and trouble.
func (c *Chart) Figures() []page.Text {
	items := []page.Text{page.Bold.Text(page.Duration(c.Trace.Duration()))}
	if after := c.Trace.AfterRoot().Duration(); page.WorthTelling(after, c.Trace.Duration()) {
		items = append(items, page.Plain.Text(page.Offset(after)+" after the root"))
	}
	items = append(items, page.Plain.Text(termtext.Count(c.Trace.Len(), "span")))
	t := c.Signs.trouble
	if t.failed > 0 {
		items = append(items, page.Red.Text(termtext.Count(t.failed, "error")))
	}
	if t.unfinished > 0 {
		items = append(items, page.Yellow.Text(termtext.Number(t.unfinished)+" unfinished"))
	}
	return items
}

// Start returns when the trace began.
func (c *Chart) Start() page.Text {
	return page.Dim.Text(time.Unix(0, c.When.Start).UTC().Format("2006-01-02 15:04:05.000 UTC"))
}

// maxShifts is how many hosts with a wrong clock are named without --details.
const maxShifts = 5

// ClockShifts says which hosts' spans were moved.
func (c *Chart) ClockShifts() (paragraphs []page.Paragraph) {
	add := func(words string) {
		paragraphs = append(paragraphs, page.Paragraph{Words: "Clock skew on " + words, Style: page.Yellow})
	}
	shifts := c.Trace.Shifts()
	for i, s := range shifts {
		if i == maxShifts && c.options.Details == nil {
			add(termtext.Count(len(shifts)-i, "more host"))
			break
		}
		add(s.Host + ": " + termtext.Count(s.Spans, "span") + " shifted " + page.Shift(s.Least, s.Most))
	}
	return paragraphs
}

// Blames reports whether a span is the trace's bottleneck, the origin of an error, over its
// budget or unfinished.
func (c *Chart) Blames(s spantree.Span) bool {
	t := c.troubleFrom(s, 0)
	return c.hasBottleneck && s == c.bottleneck.Span || c.origins[s] || t.slow > 0 || t.unfinished > 0
}

// Mark returns the sign of one span's worst trouble, or a space.
func (c *Chart) Mark(s spantree.Span) page.Text { return c.troubleFrom(s, 0).mark() }

// Examples returns at most n of the spans that a row stands for: those that the chart
// [Chart.Blames], and then the others. Each kind has the longest first.
func (c *Chart) Examples(r Row, n int) []spantree.Span {
	var blamed, others []spantree.Span
	for s := range c.spansOf(r.row) {
		if c.Blames(s) {
			blamed = append(blamed, s)
		} else {
			others = append(others, s)
		}
	}
	longestFirst := func(a, b spantree.Span) int {
		return cmp.Or(cmp.Compare(b.Duration(), a.Duration()), a.Index()-b.Index())
	}
	slices.SortFunc(blamed, longestFirst)
	slices.SortFunc(others, longestFirst)
	return slices.Clone(append(blamed, others...)[:min(n, r.Spans)])
}
