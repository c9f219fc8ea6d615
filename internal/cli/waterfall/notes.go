package waterfall

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spanmark/spanmark/internal/analysis/slowphase"
	"github.com/spanmark/spanmark/internal/analysis/spantree"
	page "github.com/spanmark/spanmark/internal/cli/termpage"
	"github.com/spanmark/spanmark/internal/recorder/traceback"
	"github.com/spanmark/spanmark/internal/termtext"
	"github.com/spanmark/spanmark/marker"
)

const (
	failedMark     = "✗"
	slowMark       = "▲"
	unfinishedMark = "»"
	detachedMark   = "(async)"
)

// A trouble counts spans that deserve a look.
type trouble struct{ failed, slow, unfinished int }

func (t trouble) plus(other trouble, sign int) trouble {
	return trouble{t.failed + sign*other.failed, t.slow + sign*other.slow, t.unfinished + sign*other.unfinished}
}

// countTrouble makes running sums, so that any subtree's count is a difference.
func (c *Chart) countTrouble() {
	c.first, c.sums = -1, make([]trouble, 1, c.Trace.Len()+1)
	var sum trouble
	for s := range c.Trace.Spans() {
		if c.first < 0 {
			c.first = s.Index()
		}
		if s.Failed() {
			sum.failed++
		}
		if c.verdicts[s] != nil {
			sum.slow++
		}
		if s.Flag(marker.KeyUnfinished) {
			sum.unfinished++
		}
		c.sums = append(c.sums, sum)
	}
}

// troubleFrom counts in s and the n spans after it.
func (c *Chart) troubleFrom(s spantree.Span, n int) trouble {
	i := s.Index() - c.first
	return c.sums[i+n+1].plus(c.sums[i], -1)
}

func (c *Chart) troubleIn(s spantree.Span) trouble { return c.troubleFrom(s, s.Descendants()) }

// count returns how many spans a row stands for, and their trouble.
func (c *Chart) count(r *row) (spans int, t trouble) {
	for _, s := range r.spans {
		below := 0
		if r.rest {
			below = s.Descendants()
		}
		spans, t = spans+1+below, t.plus(c.troubleFrom(s, below), 1)
	}
	return spans, t
}

// mark returns the sign of the worst trouble.
func (t trouble) mark() page.Text {
	switch {
	case t.failed > 0:
		return page.Red.Text(failedMark)
	case t.unfinished > 0:
		return page.Yellow.Text(unfinishedMark)
	case t.slow > 0:
		return page.Yellow.Text(slowMark)
	}
	return page.Space(1)
}

// countOf words how many of a row's spans something is true of.
func countOf(n, spans int, what string) string {
	if spans == 1 {
		return what
	}
	return termtext.Number(n) + " " + what
}

// Notes returns the lines below a row that say what its mark cannot. Lists are broken to fit a width.
func (c *Chart) Notes(shown Row, width int) (notes []page.Text) {
	r := shown.row
	spans, t := c.count(r)
	toldOfBottleneck := false
	if t.failed > 0 {
		notes, toldOfBottleneck = c.failureNotes(r, spans, width)
	}
	if t.unfinished > 0 && (spans > 1 || t.failed > 0) {
		notes = append(notes, page.Yellow.Text(countOf(t.unfinished, spans, "unfinished")))
	}
	if t.slow > 0 {
		notes = append(notes, page.Yellow.Text(countOf(t.slow, spans, c.worst(r.spans))))
	}
	if spans == 1 && t.unfinished == 1 && c.troubleIn(r.spans[0]).unfinished == 1 {
		notes = append(notes, openCalls(r.spans[0])...)
	}
	notes = append(notes, c.spotNotes(r, width)...)
	if !toldOfBottleneck {
		notes = append(notes, c.bottleneckNotes(r, width)...)
	}
	return notes
}

// maxOpenCalls bounds the lines that a deep stack takes.
const maxOpenCalls = 8

// openCalls lists the calls that an unfinished span stands in, from the innermost of the program's own.
func openCalls(s spantree.Span) (lines []page.Text) {
	text, _ := s.Attributes().Get(marker.KeyStack)
	stack := marker.ParseStack(text.Str())
	stack = stack[max(slices.Index(stack, traceback.OwnFrame(stack)), 0):]
	for _, frame := range stack[:min(len(stack), maxOpenCalls)] {
		lines = append(lines, page.Yellow.Text("in "+traceback.Place(frame)))
	}
	return lines
}

// worst words the verdict on the span that is furthest over its budget.
func (c *Chart) worst(spans []spantree.Span) string {
	var verdicts []*slowphase.Verdict
	for _, s := range spans {
		if v := c.verdicts[s]; v != nil {
			verdicts = append(verdicts, v)
		}
	}
	note := "over budget"
	if len(verdicts) == 0 {
		return note
	}
	v := slices.MaxFunc(verdicts, func(a, b *slowphase.Verdict) int {
		return cmp.Compare(a.Span.Duration()-a.Limit, b.Span.Duration()-b.Limit)
	})
	if len(verdicts) > 1 {
		note += ", at worst"
	}
	if v.Limit > 0 {
		note += " by " + page.Duration(max(v.Span.Duration()-v.Limit, 0))
	}
	note += fmt.Sprintf(": %s in %s", page.Duration(v.Time), v.Phase)
	if v.TaskTime > 0 {
		note += fmt.Sprintf("; longest task %s, %s", v.Task, page.Duration(v.TaskTime))
	}
	if v.Cause.Time > 0 {
		note += fmt.Sprintf("; %s %s", page.Duration(v.Cause.Time), v.Cause.Words)
	}
	return note
}
